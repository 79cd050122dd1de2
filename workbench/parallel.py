"""Threads, progress and cancelling.

Our own threads share the cores, with BLAS held to one thread, so that results do not depend on the
number of cores.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

Progress = Callable[[float, str], None]
"""Told the share done and what is being done, from any thread. It may raise `Cancelled`."""

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
_WORKER = "workbench-core"


def silent(share: float, text: str) -> None:
    """The progress of work that no one watches."""


def part_of(progress: Progress, index: int, count: int, title: str) -> Progress:
    """The progress of one of `count` equal parts."""
    return lambda share, text: progress((index + share) / count, f"{title}: {text}")


def core_pool() -> ThreadPoolExecutor:
    """A pool with a thread for each core."""
    return ThreadPoolExecutor(CORES, _WORKER)


def map_on_cores(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`work` of each item, in order. Within such work the cores are taken already, so it runs in turn."""
    if threading.current_thread().name.startswith(_WORKER):
        return [work(item) for item in items]
    with core_pool() as pool:
        return list(pool.map(work, items))


def set_blas_threads(count: int) -> Callable[[], None]:
    """Set the process's number of BLAS threads. Returns what restores it, which any thread may call."""
    libraries = ThreadpoolController()
    # From threadpoolctl 3.8, a thread that sets a limit shuts out all others until it leaves a `with` block.
    # A block over no library gives up that claim, and restores nothing.
    no_library = libraries.select(user_api=[])
    with no_library.limit():
        limit = libraries.limit(limits=count)

    def restore() -> None:
        with no_library.limit():
            limit.restore_original_limits()

    return restore


class _BlasLimit:
    """The limit is the whole process's, so the first block to begin sets it and the last to end lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._restore: Callable[[], None] = lambda: None

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._restore = set_blas_threads(1)
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._restore()


one_blas_thread = _BlasLimit().held
"""A block in which BLAS uses one thread. Such blocks may overlap, from any threads."""
