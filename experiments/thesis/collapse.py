"""Does ReLU collapse to flat grey at high rates, under another output activation or start?

The networks are those of figure 3.1: three layers of 256 units, with 30% dropout.
"""

from absl import flags

from experiments.common import Result, script
from experiments.thesis.study import Thesis, readings_figure

_RATES = flags.DEFINE_multi_float("rate", [1e-3, 1e-4, 1e-5], "A learning rate; can be repeated.")


def draw(study: Thesis) -> Result:
    rates = study.sweep(_RATES.value)
    shape = {"layers": 3, "dropout": 0.3}
    return readings_figure(study, {f"rate {r:g}": shape | {"learning_rate": r} for r in rates})


if __name__ == "__main__":
    script(Thesis, __file__, draw)
