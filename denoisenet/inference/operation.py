"""What an operation is: options, and a class that restores the pages of one source in turn."""

import abc
import dataclasses
import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Generic, TypeVar

import numpy as np

from denoisenet.arrays import Array
from denoisenet.image.levels import Levels
from denoisenet.image.page import Page, Source
from denoisenet.inference.model import Model

Advance = Callable[[float], object]
"""Is told what share of the work has just been finished."""
Findings = dict[str, float]


def ignore(share: float) -> None:
    """An `Advance` for work that nobody watches."""


@dataclass(frozen=True)
class Options:
    """What the user asks of one verb. Fields hold plain values and arrays."""

    verb: ClassVar[str]

    def fingerprint(self) -> str:
        values = [getattr(self, option.name) for option in dataclasses.fields(self)]
        return repr([self.verb, *(_digest(v) if isinstance(v, np.ndarray) else v for v in values)])


def _digest(array: Array) -> str:
    return f"{array.shape} {hashlib.sha256(np.ascontiguousarray(array).data).hexdigest()}"


@dataclass(frozen=True)
class Step:
    """A page whose turn has come."""

    page: Page
    index: int = 0
    advance: Advance = ignore
    """Takes shares of this page."""


@dataclass(frozen=True)
class Restored:
    page: Page
    mask: Array | None = None
    """HxW, and true where the page was repaired."""
    findings: Findings = field(default_factory=dict)
    """What the operation has to tell about this page."""
    levels: Levels | None = None
    """Black and white, where the operation worked on such a range."""


OptionsT = TypeVar("OptionsT", bound=Options)


class Operation(abc.ABC, Generic[OptionsT]):
    """One is made for each array, file or stream, so it may remember what it has seen there."""

    def __init__(self, model: Model, options: OptionsT, source: Source) -> None:
        self.model, self.options, self.source = model, options, source

    @classmethod
    def check(cls, model: Model, options: OptionsT) -> None:
        """Raises, before any work starts, if this model can't do what the options ask."""

    @abc.abstractmethod
    def restore(self, step: Step) -> Restored:
        """Leaves `step.page` as it is."""

    def restore_all(self, steps: Iterator[Step]) -> Iterator[Restored]:
        """An operation that needs a page's neighbours reads ahead here."""
        return map(self.restore, steps)  # no variable keeps a large page in memory

    @classmethod
    def summary(cls, findings: Sequence[Findings]) -> str:
        """What to tell the user about a whole file, from the findings of its pages."""
        return ""
