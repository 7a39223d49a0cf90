"""Figure 5: text removal beside Xie et al.'s method, which is trained on text."""

import numpy as np

from experiments.common import Result, script, slope
from experiments.drawing import new_figure, picture_grid
from experiments.paper.study import Paper, restore


def draw(study: Paper) -> Result:
    runs = {"ssda_xie": study.model("ssda_xie", noise="text"), **study.models()}
    marked = study.damage(study.test, "text")
    ink, numbers = marked.astype(float) - study.test, {}
    for name, run in runs.items():
        trace = restore(run, marked).astype(float) - restore(run, study.test)
        numbers[name] = {
            "psnr": study.score(run, "text"),
            "text_left": slope(ink, trace),
        }
    examples = study.damage(np.repeat(study.face, 2, axis=0), "text")
    rows = study.examples(runs, {f"Text {n + 1}": image[None] for n, image in enumerate(examples)})
    figure = new_figure(10, 4.8)
    picture_grid(figure, list(zip(*rows, strict=True)))
    return figure, numbers


if __name__ == "__main__":
    script(Paper, __file__, draw)
