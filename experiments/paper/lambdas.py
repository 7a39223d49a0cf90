"""Quality and sparsity of both regularisers, over lambda and three seeds."""

from typing import Any

from experiments.common import Result, script
from experiments.drawing import new_figure
from experiments.paper.study import (
    RULES,
    Paper,
    encoder_weights,
    sparsity,
    spread,
)

_MEASURES = {
    "clean": "PSNR on clean faces (dB)",
    "gauss100": "PSNR at sigma 100 (dB)",
    "sparsity": "Share of weights under 1% of the largest",
}


def draw(study: Paper) -> Result:
    figure, decays = new_figure(12, 4), study.sweep([0.05, 0.005, 0.0005])
    plots = figure.subplots(1, len(_MEASURES))
    numbers: dict[str, Any] = {}
    for rule, name in RULES.items():
        numbers[rule] = {}
        for decay in decays:
            seeds = study.sweep(range(study.seed, study.seed + 3))
            runs = [
                study.model("ssda", optimizer=rule, decay_lambda=decay, seed=seed) for seed in seeds
            ]
            numbers[rule][decay] = {
                "clean": spread([study.score(run, "gauss:0") for run in runs]),
                "gauss100": spread([study.score(run, "gauss:100") for run in runs]),
                "sparsity": spread([sparsity(encoder_weights(run)) for run in runs]),
            }
        for axes, (measure, unit) in zip(plots, _MEASURES.items(), strict=True):
            mean, low, high = (
                [numbers[rule][d][measure][part] for d in decays] for part in ("mean", "min", "max")
            )
            axes.plot(decays, mean, "o-", label=name)
            axes.fill_between(decays, low, high, alpha=0.25)
            axes.set(xscale="log", xlabel="Lambda", ylabel=unit)
    plots[0].legend(title="Mean and range of three seeds")
    return figure, numbers


if __name__ == "__main__":
    script(Paper, __file__, draw)
