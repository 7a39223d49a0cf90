"""Figure 4: reconstruction of clean test faces against the size of the training set."""

from experiments.common import Result, script
from experiments.drawing import new_figure
from experiments.paper.study import (
    MODELS,
    Paper,
)


def draw(study: Paper) -> Result:
    most = len(study.training) - len(study.training) // 10  # the rest is held out
    figure, numbers = new_figure(7, 4.5), {}
    axes = figure.subplots()
    for preset in MODELS:
        limits = study.sweep([None, most // 3, most // 9])
        numbers[preset] = {
            limit or most: study.score(study.model(preset, max_images=limit), "gauss:0")
            for limit in limits
        }
        axes.plot(list(numbers[preset]), list(numbers[preset].values()), "o-", label=preset)
    axes.set(xlabel="Training faces", ylabel="Mean PSNR on clean test faces (dB)")
    axes.legend()
    return figure, numbers


if __name__ == "__main__":
    script(Paper, __file__, draw)
