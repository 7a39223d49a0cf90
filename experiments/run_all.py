"""Makes every figure of both papers, or those that --only names."""

import importlib

from absl import flags

from experiments.common import DATA, run_main
from experiments.paper.study import Paper
from experiments.thesis.study import Thesis

_FACES = flags.DEFINE_string("faces", None, "The paper's data. --data is the thesis's.")
_ONLY = flags.DEFINE_list("only", None, "Names of scripts, or thesis, or paper.")

SCRIPTS = {
    Thesis: "fig2_1 fig2_2 fig3_4 fig3_1 collapse seeds erratic fig3_3 fig3_2 "
    "generalisation longer",
    Paper: "fig1 preset_choice table2 table3 fig2a fig2b fig3a fig3b table1 "
    "lambdas fig5 fig4 unseen_damage",
}
_MODULES = {
    kind: {
        name: importlib.import_module(f"experiments.{kind.topic}.{name}") for name in names.split()
    }
    for kind, names in SCRIPTS.items()
}


def main() -> None:
    wanted = set(_ONLY.value or ["thesis", "paper"])
    if unknown := wanted - {
        name for kind, names in _MODULES.items() for name in (kind.topic, *names)
    }:
        raise SystemExit(f"error: no script is named {', '.join(sorted(unknown))}")
    work = []
    for kind, modules in _MODULES.items():
        if chosen := [name for name in modules if wanted & {name, kind.topic}]:
            work.append((kind(DATA.value if kind is Thesis else _FACES.value), chosen))
    for study, names in work:
        for name in names:
            study.make(name, _MODULES[type(study)][name].draw)


if __name__ == "__main__":
    run_main(main)
