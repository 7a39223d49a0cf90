"""Table 3: text removal by the models that were trained on clean faces."""

import numpy as np

from experiments.common import Result, mean_psnr, script
from experiments.drawing import new_figure, picture_grid
from experiments.paper.study import Paper


def draw(study: Paper) -> Result:
    runs = study.models()
    marked = study.damage(np.repeat(study.face, 4, axis=0), "text")
    inputs = {"Original": study.face} | {
        f"Text {n + 1}": image[None] for n, image in enumerate(marked)
    }
    figure = new_figure(9, 8)
    picture_grid(figure, study.examples(runs, inputs))
    before = mean_psnr(study.test, study.damage(study.test, "text"))
    return figure, {"input": before} | {
        name: study.score(run, "text") for name, run in runs.items()
    }


if __name__ == "__main__":
    script(Paper, __file__, draw)
