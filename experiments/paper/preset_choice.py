"""How the settings that the paper leaves open are chosen: on held-out training faces."""

from typing import Any

import numpy as np

from experiments.common import Result, mean_psnr, script
from experiments.drawing import new_figure
from experiments.paper.study import Paper, restore

_ZONES = [(24, 0.001), (16, 0.001), (16, 0.003), (12, 0.001), (12, 0.003), (10, 0.003), (8, 0.003)]
_CANDIDATES: dict[str, dict[str, dict[str, Any]]] = {
    "ssda": {f"largest step {step:g}": {"max_step": step} for step in (0.01, 0.1, 50.0)},
    "ssda_zones": {
        f"{size} pixels, lambda {decay}": {"zone_size": size, "decay_lambda": decay}
        for size, decay in _ZONES
    },
}


def draw(study: Paper) -> Result:
    from denoisenet.datasets.splits import load_split

    validation = load_split(str(study.folder), None, None, study.seed, regions=False)[1]
    clean = np.stack([plane.pixels for plane in validation.planes])
    figure = new_figure(11, 4.5)
    numbers: dict[str, dict[str, dict[int, float]]] = {}
    for axes, (preset, candidates) in zip(figure.subplots(1, 2), _CANDIDATES.items(), strict=True):
        numbers[preset] = {}
        for name in study.sweep(list(candidates)):
            run = study.model(preset, **candidates[name])
            scores = {
                s: mean_psnr(clean, restore(run, study.noisy(clean, s))) for s in (0, 50, 100)
            }
            axes.plot(list(scores), list(scores.values()), "o-", label=name)
            numbers[preset][name] = scores
        axes.set(
            title=preset, xlabel="Sigma (grey levels)", ylabel="Mean PSNR on validation faces (dB)"
        )
        axes.legend()
    return figure, numbers


if __name__ == "__main__":
    script(Paper, __file__, draw)
