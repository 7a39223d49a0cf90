"""Figure 3.2: layers and widths, with 30% dropout and the rates that the thesis chose."""

from experiments.common import Result, script
from experiments.thesis.study import ACTIVATIONS, Thesis, sweep_figure


def draw(study: Thesis) -> Result:
    shapes = study.sweep([(1, 128), (1, 256), (2, 256), (3, 256)])
    runs = {
        activation: {
            f"{layers} x {width} units": study.network(
                activation, layers=layers, width=width, dropout=0.3
            )
            for layers, width in shapes
        }
        for activation in study.sweep(list(ACTIVATIONS))
    }
    return sweep_figure(study, runs)


if __name__ == "__main__":
    script(Thesis, __file__, draw)
