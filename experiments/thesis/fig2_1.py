"""Figure 2.1: the network."""

from experiments.common import Result, script
from experiments.drawing import network, new_figure
from experiments.thesis.study import Thesis


def draw(study: Thesis) -> Result:
    from denoisenet.models.mlp import PatchMlp

    model = PatchMlp()
    inputs, hidden = model.hidden_layers[0].kernel.shape
    figure = new_figure(7, 4.5)
    layers = [("Noisy patch, 15x15x3", inputs), ("Hidden", hidden), ("Denoised patch", inputs)]
    network(
        figure.subplots(), layers, f"The thesis's final network: {model.count_params():,} weights"
    )
    return figure, {"layers": [inputs, hidden, inputs], "weights": model.count_params()}


if __name__ == "__main__":
    script(Thesis, __file__, draw)
