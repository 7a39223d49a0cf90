"""Figure 4: reconstruction of clean test faces against the size of the training set."""

from typing import Any

from experiments.common import Result, script
from experiments.drawing import new_figure
from experiments.paper.study import Paper


def draw(study: Paper) -> Result:
    most = len(study.training)
    models: dict[str, dict[str, Any]] = {
        "ssda": {"preset": "ssda"},
        "ssda, uncentred": {
            "preset": "ssda",
            "centring": "none",
            "max_step": study.step_limit(centring="none"),
        },
        "ssda_zones": {"preset": "ssda_zones"},
    }
    limits = study.sweep([None, *(max(1, most // part) for part in (2, 4, 10, 30))])
    figure, numbers = new_figure(7, 4.5), {}
    axes = figure.subplots()
    for name, settings in models.items():
        numbers[name] = {
            limit or most: study.score(study.model(max_images=limit, **settings), "gauss:0")
            for limit in limits
        }
        axes.plot(list(numbers[name]), list(numbers[name].values()), "o-", label=name)
    axes.set(xlabel="Training faces", ylabel="Mean PSNR on clean test faces (dB)")
    axes.legend()
    return figure, numbers


if __name__ == "__main__":
    script(Paper, __file__, draw)
