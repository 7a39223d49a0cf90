"""The central claim: does training on clean images hold up better on damage that it never saw?"""

import itertools

import numpy as np

from experiments.common import Result, mean_psnr, script
from experiments.drawing import new_figure
from experiments.paper.study import (
    Paper,
)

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
    runs["ssda by ordinary RPROP, clean"] = study.model("ssda", optimizer="rprop")
    for preset, spec in itertools.product(
        study.sweep(["ssda_xie", "ssda"]), study.sweep(["text", "gauss:50"])
    ):
        runs[f"{preset}, {spec}"] = study.model(preset, noise=spec)
    numbers = {
        "No model": {
            spec: mean_psnr(study.test, study.damage(study.test, spec)) for spec in _DAMAGE
        }
    }
    numbers |= {
        name: {spec: study.score(run, spec) for spec in _DAMAGE} for name, run in runs.items()
    }
    table = np.array([list(row.values()) for row in numbers.values()])
    figure = new_figure(10, 5)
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
