"""Figure 1: an autoencoder, and how two are stacked."""

from experiments.common import Result, script
from experiments.drawing import network, new_figure
from experiments.paper.study import Paper


def draw(study: Paper) -> Result:
    pixels, figure = study.test[0].size, new_figure(12, 4.5)
    single, stacked = figure.subplots(1, 2, width_ratios=(3, 5))
    network(
        single, [("Input x", pixels), ("Code z", 512), ("Output y", pixels)], "(a) One autoencoder"
    )
    layers = [
        ("Input x", pixels),
        ("Encoder 1", 512),
        ("Encoder 2", 128),
        ("Decoder 2", 512),
        ("Output y", pixels),
    ]
    network(stacked, layers, "(b) A second autoencoder, trained on the code of the first")
    return figure, {"pixels": pixels}


if __name__ == "__main__":
    script(Paper, __file__, draw)
