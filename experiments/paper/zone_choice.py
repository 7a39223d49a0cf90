"""How the zone size and lambda of `ssda_zones` are chosen: on held-out training faces."""

import numpy as np

from denoisenet.datasets.splits import load_split
from experiments.common import Result, mean_psnr, script
from experiments.drawing import new_figure
from experiments.paper.study import (
    Paper,
    restore,
)

_CANDIDATES = [(16, 0.001), (16, 0.003), (24, 0.001), (12, 0.003), (10, 0.003), (8, 0.003)]


def draw(study: Paper) -> Result:
    validation = load_split(str(study.folder), None, None, study.seed, regions=False)[1]
    clean = np.stack([plane.pixels for plane in validation.planes])
    figure, numbers = new_figure(7, 5), {}
    axes = figure.subplots()
    for size, decay in study.sweep(_CANDIDATES):
        run = study.model("ssda_zones", zone_size=size, decay_lambda=decay)
        name = f"{size} pixels, lambda {decay}"
        numbers[name] = {
            s: mean_psnr(clean, restore(run, study.noisy(clean, s))) for s in (0, 50, 100)
        }
        axes.plot(list(numbers[name]), list(numbers[name].values()), "o-", label=name)
    axes.set(xlabel="Sigma (grey levels)", ylabel="Mean PSNR on validation faces (dB)")
    axes.legend()
    return figure, numbers


if __name__ == "__main__":
    script(Paper, __file__, draw)
