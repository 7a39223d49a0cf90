"""Figure 3.1: learning rates, with three layers of 256 units and 30% dropout."""

from experiments.common import Result, script
from experiments.thesis.study import ACTIVATIONS, Thesis, sweep_figure


def draw(study: Thesis) -> Result:
    rates = study.sweep([1e-3, 1e-4, 1e-5])
    runs = {
        activation: {
            f"rate {rate:g}": study.network(activation, layers=3, dropout=0.3, learning_rate=rate)
            for rate in rates
        }
        for activation in study.sweep(list(ACTIVATIONS))
    }
    return sweep_figure(study, runs)


if __name__ == "__main__":
    script(Thesis, __file__, draw)
