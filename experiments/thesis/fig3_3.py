"""Figure 3.3: dropout, with one layer of 256 units."""

from experiments.common import Result, script
from experiments.thesis.study import ACTIVATIONS, Thesis, sweep_figure


def draw(study: Thesis) -> Result:
    shares = study.sweep([0.0, 0.1, 0.2, 0.3, 0.4, 0.5])
    runs = {
        activation: {
            f"{share:.0%} dropout": study.network(activation, dropout=share) for share in shares
        }
        for activation in study.sweep(list(ACTIVATIONS)[::-1])
    }
    return sweep_figure(study, runs)


if __name__ == "__main__":
    script(Thesis, __file__, draw)
