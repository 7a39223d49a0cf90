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
    figure, numbers = sweep_figure(study, runs)
    # The thesis reports a grey stage on the way. A shorter run is the start of a longer one.
    for steps in study.sweep([30, 100, 300, 1000]):
        early = study.network("tanh", layers=3, dropout=0.3, learning_rate=1e-4, steps=steps)
        numbers[f"tanh, rate 0.0001, after {steps} updates"] = study.summary(early)
    return figure, numbers


if __name__ == "__main__":
    script(Thesis, __file__, draw)
