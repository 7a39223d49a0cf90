"""Measures how much memory a piece of work takes."""

import threading
from collections.abc import Callable
from typing import TypeVar

import psutil

T = TypeVar("T")


def with_peak_memory(work: Callable[[], T]) -> tuple[T, int]:
    """Returns the result, and the most bytes that the process held meanwhile, polled every 5 ms."""
    process, finished = psutil.Process(), threading.Event()
    peak = 0

    def watch() -> None:
        nonlocal peak
        while not finished.wait(0.005):
            peak = max(peak, process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = work()
        held = process.memory_info().rss
    finally:
        finished.set()
        watcher.join()
    return result, max(peak, held)
