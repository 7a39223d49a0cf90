"""Table 2: Gaussian noise of sigma 25 to 100, clipped as the paper's input PSNRs imply."""

import numpy as np

from experiments.common import Result, mean_psnr, script
from experiments.drawing import new_figure, picture_grid
from experiments.paper.study import TABLE2_SIGMAS, Paper


def draw(study: Paper) -> Result:
    runs, sigmas = study.models(), TABLE2_SIGMAS
    mean_face = np.broadcast_to(study.training.mean(axis=0), study.test.shape)
    numbers = {
        "mean face": mean_psnr(study.test, mean_face),
        "input": {
            sigma: mean_psnr(study.test, study.noisy(study.test, sigma)) for sigma in sigmas[1:]
        },
        **{name: study.scores(run, study.test) for name, run in runs.items()},
    }
    figure = new_figure(9, 8)
    picture_grid(
        figure, study.examples(runs, {f"Sigma {s}": study.noisy(study.face, s) for s in sigmas})
    )
    return figure, numbers


if __name__ == "__main__":
    script(Paper, __file__, draw)
