"""Table 1: hidden features under both regularisers, with their sparsity."""

import itertools

import numpy as np

from experiments.common import Result, script
from experiments.drawing import new_figure, picture_grid
from experiments.paper.study import (
    RULES,
    Paper,
    encoder_weights,
    sparsity,
)


def draw(study: Paper) -> Result:
    rows, numbers = [], {}
    for decay, (rule, name) in itertools.product(study.sweep([0.05, 0.005]), RULES.items()):
        weights = encoder_weights(study.model("ssda", optimizer=rule, decay_lambda=decay))
        strongest = weights.T[np.argsort(-np.linalg.norm(weights, axis=0))[:8]]
        features = 127.5 + 127.5 * strongest / np.abs(strongest).max(axis=1, keepdims=True)
        strip = np.hstack(list(features.reshape(-1, *study.test.shape[1:]))).astype(np.uint8)
        title = f"{name}, lambda {decay}"
        numbers[title] = {
            "sparsity": sparsity(weights),
            "largest_weight": float(np.abs(weights).max()),
        }
        rows.append(
            [(f"{title}: {sparsity(weights):.0%} of weights are under 1% of the largest", strip)]
        )
    figure = new_figure(8, 1.5 * len(rows) + 0.4)
    figure.suptitle("The eight strongest hidden units; mid-grey is zero")
    picture_grid(figure, rows)
    return figure, numbers


if __name__ == "__main__":
    script(Paper, __file__, draw)
