"""Is ReLU without dropout as erratic as the thesis reports?"""

from experiments.common import Result, script
from experiments.thesis.study import Thesis, sweep_figure


def draw(study: Thesis) -> Result:
    seeds = study.sweep(range(study.seed, study.seed + 5))
    runs = {f"seed {seed}": study.network("relu", seed=seed) for seed in seeds}
    if not study.quick:
        runs["10% dropout"] = study.network("relu", dropout=0.1)
    return sweep_figure(study, {"relu": runs})


if __name__ == "__main__":
    script(Thesis, __file__, draw)
