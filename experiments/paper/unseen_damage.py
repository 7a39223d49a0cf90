"""The central claim: does training on clean images hold up better on damage that it never saw?"""

import numpy as np

from experiments.common import Result, mean_psnr, script
from experiments.drawing import new_figure
from experiments.paper.study import READINGS, Paper

_TRAINED_ON = ("text", "gauss:50")
_DAMAGE = (
    "gauss:0",
    "gauss:50",
    "gauss:100",
    "impulse:0.2",
    "speckle:0.4",
    "columns:40",
    "text",
    "scratch",
)


def draw(study: Paper) -> Result:
    runs = {f"{name}, clean": run for name, run in study.models().items()}
    for centring, reading in study.sweep(list(READINGS.items())):
        name = "ssda" if centring == "mean" else f"ssda, {reading}"
        runs[f"{name}, by ordinary RPROP, clean"] = study.tuned(
            centring=centring, optimizer="rprop"
        )
        step = study.step_limit(centring=centring)
        for spec in study.sweep(_TRAINED_ON):
            runs[f"{name}, {spec}"] = study.model(
                "ssda", centring=centring, max_step=step, noise=spec
            )
    for spec in study.sweep(_TRAINED_ON):
        runs[f"ssda_xie, {spec}"] = study.model("ssda_xie", noise=spec)
    runs = dict(
        sorted(runs.items(), key=lambda item: (item[0].startswith("ssda_"), "uncentred" in item[0]))
    )
    numbers = {
        "No model": {
            spec: mean_psnr(study.test, study.damage(study.test, spec)) for spec in _DAMAGE
        }
    }
    numbers |= {
        name: {spec: study.score(run, spec) for spec in _DAMAGE} for name, run in runs.items()
    }
    table = np.array([list(row.values()) for row in numbers.values()])
    figure = new_figure(11, 6)
    axes = figure.subplots()
    figure.colorbar(
        axes.imshow(table, cmap="YlGn", vmin=10, vmax=36, aspect="auto"), label="Mean PSNR (dB)"
    )
    for (row, column), value in np.ndenumerate(table):
        axes.text(
            column,
            row,
            f"{value:.1f}",
            ha="center",
            va="center",
            color="white" if value > 30 else "black",
        )
    axes.set_xticks(range(len(_DAMAGE)), ["clean", *_DAMAGE[1:]], rotation=30, ha="right")
    axes.set_yticks(range(len(numbers)), list(numbers))
    axes.set(xlabel="Damage in the test", ylabel="Model, and what it was trained on")
    return figure, numbers


if __name__ == "__main__":
    script(Paper, __file__, draw)
