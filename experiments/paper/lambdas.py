"""Quality and sparsity of both regularisers over lambda, each at its own best step limit."""

from typing import Any

from experiments.common import Result, script
from experiments.drawing import new_figure
from experiments.paper.study import READINGS, RULES, Paper, encoder_weights, sparsity, spread

_PAPERS_LAMBDA = 0.05
# Inside a loss that sums over the faces, lambda must be far larger to have the same effect.
_LAMBDAS = {
    ("rprop_decay", "mean"): (0.05, 0.005, 0.0005),
    ("rprop", "mean"): (5.0, 0.5, 0.05),
    ("rprop_decay", "none"): (0.05,),
    ("rprop", "none"): (0.05,),
}
_MEASURES = {
    "clean": "PSNR on clean faces (dB)",
    "gauss100": "PSNR at sigma 100 (dB)",
    "gini": "Gini index of the encoder's weights",
}


def _measure(study: Paper, **settings: Any) -> dict[str, Any]:
    step, seeds = study.step_limit(**settings), []
    count = 3 if settings["decay_lambda"] == _PAPERS_LAMBDA else 1
    for seed in study.sweep(range(study.seed, study.seed + count)):
        run = study.model("ssda", max_step=step, seed=seed, **settings)
        scores = {"clean": study.score(run, "gauss:0"), "gauss100": study.score(run, "gauss:100")}
        seeds.append(scores | sparsity(encoder_weights(run)))
    return {"max_step": step} | {name: spread([seed[name] for seed in seeds]) for name in seeds[0]}


def draw(study: Paper) -> Result:
    figure, numbers = new_figure(12, 4.4), {}
    plots = figure.subplots(1, len(_MEASURES))
    for (rule, centring), decays in study.sweep(list(_LAMBDAS.items())):
        name = f"{RULES[rule]}, {READINGS[centring]}"
        numbers[name] = rows = {
            decay: _measure(study, optimizer=rule, centring=centring, decay_lambda=decay)
            for decay in study.sweep(decays)
        }
        for axes, (measure, unit) in zip(plots, _MEASURES.items(), strict=True):
            mean, low, high = (
                [row[measure][part] for row in rows.values()] for part in ("mean", "min", "max")
            )
            (line,) = axes.plot(list(rows), mean, "o-", label=name)
            axes.vlines(list(rows), low, high, color=line.get_color())
            axes.set(xscale="log", xlabel="Lambda", ylabel=unit)
    figure.legend(*plots[0].get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle(f"At lambda {_PAPERS_LAMBDA}, the mean and range of three seeds")
    return figure, numbers


if __name__ == "__main__":
    script(Paper, __file__, draw)
