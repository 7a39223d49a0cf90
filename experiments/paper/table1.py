"""Table 1: hidden features under both regularisers and both readings, with their sparsity."""

import itertools

import numpy as np

from denoisenet.arrays import Array, to_uint8
from experiments.common import Result, script
from experiments.drawing import new_figure, picture_grid
from experiments.paper.study import READINGS, RULES, Paper, encoder_weights, sparsity


def features(weights: Array, count: int = 8) -> Array:
    """Units of the stronger half, strongest first, each with its largest 2% of weights clipped."""
    ranks = np.linspace(0, weights.shape[1] // 2, count).astype(int)
    units = weights.T[np.argsort(-np.linalg.norm(weights, axis=0))[ranks]]
    scale = np.quantile(np.abs(units), 0.98, axis=1, keepdims=True)
    return to_uint8(0.5 + 0.5 * units / np.maximum(scale, 1e-30))


def draw(study: Paper) -> Result:
    rows, numbers = [], {}
    for centring, rule in itertools.product(study.sweep(list(READINGS)), RULES):
        weights = encoder_weights(study.tuned(optimizer=rule, centring=centring))
        strip = np.hstack(list(features(weights).reshape(-1, *study.test.shape[1:])))
        title = f"{RULES[rule]}, {READINGS[centring]}"
        numbers[title] = sparsity(weights) | {"largest_weight": float(np.abs(weights).max())}
        rows.append([(f"{title}: Gini index {numbers[title]['gini']:.2f}", strip)])
    figure = new_figure(10, 1.55 * len(rows) + 0.4)
    figure.suptitle("Hidden units from the strongest to the median; mid-grey is zero")
    picture_grid(figure, rows)
    return figure, numbers


if __name__ == "__main__":
    script(Paper, __file__, draw)
