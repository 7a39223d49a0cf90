"""Figure 3.4: noisy, DCT, TanH and ReLU."""

import functools
from collections.abc import Callable

import numpy as np

import denoisenet
from denoisenet.arrays import Array
from experiments.common import Result, mean_psnr, sample, script
from experiments.drawing import new_figure, picture_grid
from experiments.thesis.study import ACTIVATIONS, Thesis


def draw(study: Thesis) -> Result:
    methods: dict[str, Callable[[Array], Array]] = {
        "Noisy": np.copy,
        "DCT": functools.partial(denoisenet.denoise, model="dct", sigma=25),
    }
    for activation, name in ACTIVATIONS.items():
        methods[name] = functools.partial(
            denoisenet.denoise, model=study.network(activation).folder
        )
    numbers, rows = {name: study.scores(restore) for name, restore in methods.items()}, []
    for picture in study.sweep(["cat", "astronaut", "coffee", "rocket"]):
        clean = sample(picture)[None]
        results = {
            name: restore(study.damage(clean, "gauss:25")) for name, restore in methods.items()
        }
        for name, result in results.items():
            numbers[name][picture] = mean_psnr(clean, result)
        rows.append(
            [
                (f"{name}: {numbers[name][picture]:.2f} dB", result[0])
                for name, result in results.items()
            ]
        )
    figure = new_figure(10, 2.7 * len(rows))
    picture_grid(figure, rows)
    return figure, numbers


if __name__ == "__main__":
    script(Thesis, __file__, draw)
