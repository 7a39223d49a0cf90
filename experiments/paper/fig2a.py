"""Figure 2a: PSNR against sigma, before and after."""

from experiments.common import Result, script
from experiments.drawing import new_figure
from experiments.paper.study import Paper


def draw(study: Paper) -> Result:
    figure = new_figure(7, 4.5)
    cases = {
        name: (study.test, run) for name, run in {"Noisy input": None, **study.models()}.items()
    }
    return figure, study.sigma_curves(figure.subplots(), cases)


if __name__ == "__main__":
    script(Paper, __file__, draw)
