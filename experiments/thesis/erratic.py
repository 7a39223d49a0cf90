"""Is ReLU without dropout erratic under another output activation or start?"""

from experiments.common import Result, script
from experiments.thesis.study import Thesis, readings_figure


def draw(study: Thesis) -> Result:
    seeds = study.sweep(range(study.seed, study.seed + 3))
    return readings_figure(study, {f"seed {seed}": {"seed": seed} for seed in seeds})


if __name__ == "__main__":
    script(Thesis, __file__, draw)
