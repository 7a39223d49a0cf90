"""What the user asks for: as a call of `restore_file`, and as a command."""

import contextlib
import contextvars
import logging
import os
import shlex
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from denoisenet import DenoisenetError, load, restore_file
from denoisenet.batch.plan import output_names
from denoisenet.inference.operation import Advance
from denoisenet.inference.stream import Treatment, options_for
from denoisenet.text import printable
from denoisenet.ui.uploads import Upload

DONE = {"denoise": "denoised", "inpaint": "repaired"}


@dataclass(frozen=True)
class Request:
    verb: str
    model: str
    options: dict[str, Any]

    def treatment(self) -> Treatment:
        model = load(self.model)
        return Treatment(model, options_for(model, self.verb, **self.options))

    def output_names(self, files: Sequence[Upload]) -> list[str]:
        names = output_names([file.name for file in files], None)
        if len(names) > 1:
            return names
        stem, suffix = os.path.splitext(names[0])
        return [f"{stem}_{DONE[self.verb]}{suffix}"]

    def command(self, files: Sequence[Upload], **more: str) -> str:
        """Leaves out the flags that are at their defaults. `more` are further flags."""
        asked = self.treatment().options
        flags = {"output": self.output_names(files)[0] if len(files) == 1 else DONE[self.verb]}
        if self.model != self.verb:
            flags["model"] = self.model
        for name in self.options:
            if (value := getattr(asked, name)) != getattr(type(asked), name):
                flags[name] = ",".join(value) if isinstance(value, tuple) else f"{value:g}"
        words = [_as_path(file.name) for file in files]
        for name, value in (flags | more).items():
            words += f"--{name}", _as_path(value)
        return shlex.join(["denoisenet", self.verb, *words])

    def restore(self, file: Upload, target: Path, progress: Advance, **masks: Any) -> str:
        """Returns a line about what was found."""
        findings = restore_file(
            file.path,
            target,
            self.model,
            operation=self.verb,
            progress=progress,
            **self.options,
            **masks,
        )
        return f"{file.name}: {self.treatment().operation.summary(findings) or DONE[self.verb]}"


def _as_path(word: str) -> str:
    return f"./{word}" if word.startswith("-") else word


def new_folder(parent: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=parent))


def reporting(show: Callable[[float], object], folder: Path, parts: float = 1) -> Advance:
    """Adds up the shares of `parts` pieces of work, and ends the work once the page has stopped."""
    context, done = contextvars.copy_context(), 0.0  # a stack is restored in another thread

    def advance(share: float) -> None:
        nonlocal done
        if not folder.exists():
            raise DenoisenetError("the page was stopped")
        done += share / parts
        context.copy().run(show, min(done, 1))

    advance(0)
    return advance


@dataclass(eq=False)
class Report(logging.Handler):
    """Lines for the user: findings, warnings, and the causes of failures."""

    lines: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__init__(logging.WARNING)

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(f"warning: {record.getMessage()}")

    @contextlib.contextmanager
    def attempt(self, file: Upload, outputs: Path | None = None) -> Iterator[None]:
        """A failure ends the block, and becomes a line with the user's own name for the file."""
        log, start = logging.getLogger("denoisenet"), len(self.lines)
        log.addHandler(self)
        try:
            yield
        except (DenoisenetError, OSError, MemoryError) as error:
            self.lines.append(f"error: {str(error) or 'out of memory'}")
        finally:
            log.removeHandler(self)
        for index, line in enumerate(self.lines[start:], start):
            line = line.replace(str(file.path), file.name)
            self.lines[index] = line.replace(f"{outputs}{os.sep}", "") if outputs else line

    def __str__(self) -> str:
        return "\n".join(map(printable, self.lines))
