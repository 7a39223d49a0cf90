"""A range of sigma against sigma 25, and photographs against CIFAR; both against BM3D."""

import functools
import importlib.util

import numpy as np

from denoisenet import DenoisenetError
from experiments.benchmark.methods import cbm3d
from experiments.common import Result, script
from experiments.drawing import new_figure
from experiments.thesis.study import PHOTOS, Thesis


def draw(study: Thesis) -> Result:
    photos = study.data if study.quick else PHOTOS.value
    if not photos:
        raise DenoisenetError("this comparison needs --photos, a folder of natural photographs")
    runs = {
        "Sigma 25": study.network("relu"),
        "Sigma 5 to 55": study.network("relu", sigma="5-55"),
        "Sigma 25, on photographs": study.network("relu", data=photos, validation=None),
    }
    sigmas = study.sweep([25, 10, 50])
    numbers = {
        name: {sigma: study.run_scores(run, sigma) for sigma in sigmas}
        for name, run in runs.items()
    }
    if importlib.util.find_spec("bm3d") and not study.quick:
        numbers["CBM3D, told sigma"] = {25: study.scores(functools.partial(cbm3d, sigma=25))}
    figure = new_figure(7, 4.5)
    axes = figure.subplots()
    for name, scores in numbers.items():
        axes.plot(
            sorted(scores),
            [np.mean(list(scores[sigma].values())) for sigma in sorted(scores)],
            "o-",
            label=name,
        )
    axes.set(
        xlabel="Test sigma (grey levels)",
        ylabel="Mean PSNR (dB)",
        title="The ReLU network, by what it was trained on",
    )
    axes.legend()
    return figure, numbers


if __name__ == "__main__":
    script(Thesis, __file__, draw)
