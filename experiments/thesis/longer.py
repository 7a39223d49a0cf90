"""The thesis's "20,000 epochs" may be passes, not updates. What does ten times as long change?"""

from experiments.common import Result, script
from experiments.thesis.study import Thesis, sweep_figure


def draw(study: Thesis) -> Result:
    runs = {f"{steps:,} updates": study.network("relu", steps=steps) for steps in (20_000, 200_000)}
    return sweep_figure(study, {"relu": runs})


if __name__ == "__main__":
    script(Thesis, __file__, draw)
