"""The one page stream. Arrays, live frames, files, video and `evaluate` all go through it."""

import itertools
import pkgutil
from collections.abc import Iterator
from dataclasses import dataclass, field, fields
from typing import Any

from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Source
from denoisenet.inference.denoise import DenoiseOptions
from denoisenet.inference.inpaint import InpaintOptions
from denoisenet.inference.model import Model
from denoisenet.inference.operation import Advance, Operation, Options, Restored, Step, ignore
from denoisenet.io.picture import Saving

OPERATIONS = {
    "plain": {"denoise": "denoise:Denoise", "inpaint": "inpaint:Inpaint"},
    "metered": {"denoise": "metered:MeteredDenoise"},
    "marks": {"inpaint": "inpaint:Inpaint"},
    "retouch": {"inpaint": "retouch:Retouch"},
}
"""For each interface of a model, the verbs that it serves (its own first), and their classes."""
_OPTIONS: dict[str, type[Options]] = {"denoise": DenoiseOptions, "inpaint": InpaintOptions}
_PURPOSES = {"denoise": "removes noise", "inpaint": "erases marks"}


def _verbs(model: Model) -> list[str]:
    """What the model can do, with what it was made for first."""
    if model.description.interface not in OPERATIONS:
        raise DenoisenetError("a newer denoisenet made this model; upgrade to run it")
    return list(OPERATIONS[model.description.interface])


def options_for(model: Model, verb: str | None = None, **given: Any) -> Options:
    """The options of `verb`, which by default is the one that the model was made for."""
    verb = verb or _verbs(model)[0]
    if verb not in _OPTIONS:
        raise DenoisenetError(f"unknown operation {verb!r}; choose from {', '.join(_OPTIONS)}")
    for name in given.keys() - {known.name for known in fields(_OPTIONS[verb])}:
        raise DenoisenetError(f"{verb} has no option {name!r}")
    return _OPTIONS[verb](**given)


@dataclass(frozen=True)
class Treatment:
    """What is done to every page. It can be pickled."""

    model: Model
    options: Options
    saving: Saving = field(default_factory=Saving)
    """For files only."""

    def __post_init__(self) -> None:
        served = _verbs(self.model)
        if self.options.verb not in served:
            raise DenoisenetError(
                f"this model {_PURPOSES[served[0]]}; "
                f"use it with {served[0]}, not {self.options.verb}"
            )
        self.operation.check(self.model, self.options)

    @property
    def operation(self) -> type[Operation[Any]]:
        name = OPERATIONS[self.model.description.interface][self.options.verb]
        return pkgutil.resolve_name(f"denoisenet.inference.{name}")

    def fingerprint(self) -> str:
        """Changes when the results would."""
        from denoisenet import __version__

        return f"{__version__} {self.model.fingerprint} {self.options.fingerprint()} {self.saving}"

    def restore(self, source: Source, advance: Advance = ignore) -> Iterator[Restored]:
        """One result for each page, in order. It reads only as far ahead as the operation needs."""

        def advance_page(share: float) -> None:
            advance(share / (source.page_count or 1))

        operation = self.operation(self.model, self.options, source)
        steps = map(Step, source.pages(), itertools.count(), itertools.repeat(advance_page))
        yield from operation.restore_all(steps)
