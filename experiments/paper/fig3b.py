"""Figure 3b: noise on images that the autoencoder has made itself."""

from experiments.common import Result, script
from experiments.drawing import new_figure
from experiments.paper.study import Paper, restore


def draw(study: Paper) -> Result:
    cases = {name: (restore(run, study.test), run) for name, run in study.models().items()}
    figure = new_figure(7, 4.5)
    axes = figure.subplots()
    axes.set_title("Against images that the same model has made")
    return figure, study.sigma_curves(axes, {"Noisy input": (cases["ssda"][0], None), **cases})


if __name__ == "__main__":
    script(Paper, __file__, draw)
