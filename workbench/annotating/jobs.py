"""Work in the background, whose results are handed over on the thread that asks for them."""

import logging
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Full, Queue
from typing import Any, TypeVar

from workbench.errors import Cancelled, WorkbenchError
from workbench.parallel import Progress

Result = TypeVar("Result")

HandOver = Callable[[Callable[[], object]], None]
"""Has `Jobs.deliver` call an action, while the job that gave it goes on."""

_WAIT = 0.05  # seconds between looks at a job that is waited for
_MOST_HANDED_OVER = 2  # actions that may wait for `deliver`; with more, one delivery would hold up the window

log = logging.getLogger("workbench")


@dataclass
class Job:
    """One piece of background work, its progress, and what to call when it ends."""

    done: Callable[[Any], object]
    failed: Callable[[WorkbenchError], object]
    share: float = 0.0
    text: str = ""
    cancelled: bool = False
    result: Any = None
    error: Exception | None = None
    handed_over: Queue[Callable[[], object]] = field(default_factory=lambda: Queue(_MOST_HANDED_OVER))
    thread: threading.Thread = field(init=False)

    def report(self, share: float, text: str) -> None:
        """The job's `Progress`, which is also where a cancelled job stops."""
        if self.cancelled:
            raise Cancelled
        self.share = share
        self.text = text

    def hand_over(self, action: Callable[[], object]) -> None:
        """The job's `HandOver`. It waits while earlier actions do, and a cancelled job stops here too."""
        while not self.cancelled:
            with suppress(Full):
                return self.handed_over.put(action, timeout=_WAIT)
        raise Cancelled


class Jobs:
    """At most one job of each name. A cancelled or replaced job's result is never delivered."""

    def __init__(self) -> None:
        self.running: dict[str, Job] = {}
        self._leaving: list[Job] = []

    def start(
        self,
        name: str,
        work: Callable[[Progress], Result],
        done: Callable[[Result], object],
        failed: Callable[[WorkbenchError], object] = lambda error: log.error("%s", error),
    ) -> None:
        """Run `work` on a thread, in place of any job of this name. `deliver` later calls `done` or `failed`."""
        self.stream(name, lambda progress, _: work(progress), done, failed)

    def stream(
        self,
        name: str,
        work: Callable[[Progress, HandOver], Result],
        done: Callable[[Result], object],
        failed: Callable[[WorkbenchError], object] = lambda error: log.error("%s", error),
    ) -> None:
        """As `start`, for work that has results to give before it ends."""
        self.cancel(name)
        job = self.running[name] = Job(done, failed)

        def run() -> None:
            try:
                job.result = work(job.report, job.hand_over)
            except Exception as error:
                job.error = error

        job.thread = threading.Thread(target=run, name=name)
        job.thread.start()

    def wait_for(self, names: Iterable[str], name: str, text: str, then: Callable[[], object]) -> bool:
        """If one of the jobs `names` is running, show its progress as the job `name`, and call `then` after it.

        Returns whether there is one. To cancel the wait does not cancel the job that it waits for.
        """
        awaited = next((self.running[each] for each in names if each in self.running), None)
        if awaited is None:
            return False

        def wait(progress: Progress) -> None:
            while awaited.thread.is_alive():
                progress(awaited.share, text)
                awaited.thread.join(_WAIT)

        self.start(name, wait, lambda _: then())
        return True

    def cancel(self, name: str) -> None:
        """Stop the job of this name, if there is one, at its next report of progress."""
        if job := self.running.pop(name, None):
            job.cancelled = True
            self._leaving = [job, *(each for each in self._leaving if each.thread.is_alive())]

    def deliver(self) -> None:
        """Do what jobs have handed over, and call back for every job that has ended."""
        for name, job in list(self.running.items()):
            has_ended = not job.thread.is_alive()
            for _ in range(job.handed_over.qsize()):
                self._take_over(name, job)
            if not has_ended or self.running.get(name) is not job:
                continue
            del self.running[name]
            if job.error is None:
                job.done(job.result)
            elif isinstance(job.error, WorkbenchError):
                job.failed(job.error)
            else:
                raise job.error

    def _take_over(self, name: str, job: Job) -> None:
        """Do a job's next action. If that fails, the job is cancelled, since its later ones build on this."""
        if job.cancelled:
            return
        try:
            job.handed_over.get_nowait()()
        except BaseException:
            self.cancel(name)
            raise

    def finish(self) -> None:
        """Wait for every job, and for those that they start."""
        while self.running:
            next(iter(self.running.values())).thread.join(_WAIT)
            self.deliver()

    def close(self) -> None:
        """Cancel every job, and wait until their threads have ended."""
        for name in list(self.running):
            self.cancel(name)
        for job in self._leaving:
            job.thread.join()
