"""How the settings that the paper leaves open are chosen: on held-out training faces."""

import itertools
from typing import Any

import numpy as np

from experiments.common import Result, script
from experiments.drawing import new_figure
from experiments.paper.study import READINGS, RULES, Paper, best

_ZONES = [(16, 0.01, 0.01), (12, 0.01, 0.01), (24, 0.01, 0.01), (12, 0.001, 0.01), (16, 0.05, 0.05)]
"""Size, lambda and step limit."""
_LONGER = 600


def draw(study: Paper) -> Result:
    figure = new_figure(12, 4.5)
    limits, zones = figure.subplots(1, 2)
    numbers: dict[str, Any] = {}
    for centring, rule in itertools.product(study.sweep(list(READINGS)), RULES):
        name, settings = (
            f"{RULES[rule]}, {READINGS[centring]}",
            {"optimizer": rule, "centring": centring},
        )
        trials = study.step_trials(**settings)
        numbers[name] = {"chosen": best(trials), "step limits": trials}
        if centring == "mean":
            longer = study.trial("ssda", max_step=best(trials), steps=_LONGER, **settings)
            numbers[name][f"after {_LONGER} updates"] = longer
        means = [np.mean(list(scores.values())) for scores in trials.values()]
        limits.semilogx(list(trials), means, "o-", label=name)
    limits.set(
        title="ssda", xlabel="Largest step", ylabel="Mean validation PSNR, sigma 0 to 100 (dB)"
    )
    limits.legend()

    whole, gains = study.trial("ssda", max_step=study.step_limit()), {}
    for size, decay, step in study.sweep(_ZONES):
        name = f"{size} pixels, lambda {decay}, largest step {step}"
        scores = study.trial("ssda_zones", zone_size=size, decay_lambda=decay, max_step=step)
        gains[name] = {sigma: round(scores[sigma] - whole[sigma], 3) for sigma in scores}
        zones.plot(list(scores), list(gains[name].values()), "o-", label=name)
    zones.axhline(0, color="grey", linewidth=0.8)
    zones.set(title="ssda_zones", xlabel="Sigma (grey levels)", ylabel="Gain over ssda (dB)")
    zones.legend()
    # The highest mean, of those that beat the whole-image model at every sigma.
    chosen = max(gains, key=lambda n: (min(gains[n].values()) > 0, sum(gains[n].values())))
    return figure, numbers | {"ssda_zones": {"chosen": chosen, "gains over ssda": gains}}


if __name__ == "__main__":
    script(Paper, __file__, draw)
