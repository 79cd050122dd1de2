"""Where a batch's jobs run: on this computer's cores, or on a Dask cluster.

A job is `work(shared, *arguments)`, for a module's function and values that can be pickled. What all jobs share,
such as a model, goes to each process once. A job changes nothing, so it gives the same result anywhere, and can
be run again.
"""

import hashlib
import logging
import multiprocessing
import os
import pickle
import signal
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

from workbench.errors import WorkbenchError
from workbench.parallel import CORES, core_pool, one_blas_thread
from workbench.registry import OWN_PACKAGE

Result = TypeVar("Result")

# Threads start at once, but share one interpreter. A process takes seconds to start, which only a long batch repays.
_LONG_BATCH = 30.0  # seconds of CPU time after which processes may take over
_BUSY = 0.9  # a share of the cores; threads that use less than this are waiting for the interpreter
_BYTES_A_PROCESS = 2**30  # of free memory that each process needs; with less, the computer would swap
_MOST_PROCESSES = 61 if os.name == "nt" else sys.maxsize  # Python refuses a larger pool on Windows
_CONNECT_SECONDS = 10  # that a scheduler has to answer in
_WATCH_SECONDS = 2  # between looks at a cluster while a job is waited for
# How long a cluster that has lost its last worker may take to start another. A run that gives up can be resumed.
_RESTART_SECONDS = 30
_DASK_LOGS = ("distributed", "distributed.client", "tornado")  # which print a traceback for a lost connection
_LEAST_SLOTS = 32  # jobs that a cluster is taken to run at once, since it may grow while a batch runs

log = logging.getLogger("workbench")


class Workers(ABC):
    """Runs jobs. Any thread may use it."""

    slots: int  # how many jobs can run at once

    @abstractmethod
    def submit(self, work: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
        """Start a job. Returns what waits for its result."""

    def run_alone(self, work: Callable[..., Result], *arguments: Any) -> Result:
        """The result of a job that no other runs beside."""
        return self.submit(work, *arguments)()


@contextmanager
def workers_for(shared: object, scheduler: str | None = None) -> Iterator[Workers]:
    """The workers of the Dask scheduler at an address, or else this computer's cores."""
    with ExitStack() as closing:
        yield _Cores(shared, closing) if scheduler is None else _Cluster(shared, scheduler, closing)


class _Cores(Workers):
    """Threads at first, and processes once a batch has proved long and threads have left cores idle."""

    def __init__(self, shared: object, closing: ExitStack) -> None:
        self.slots = CORES
        self._shared = shared
        self._closing = closing
        closing.enter_context(one_blas_thread())
        self._threads = core_pool()
        closing.callback(self._threads.shutdown, cancel_futures=True)
        self._processes: ProcessPoolExecutor | None = None
        self._lock = threading.Lock()
        self._began = time.monotonic()
        self._cpu_before = time.process_time()

    def submit(self, work: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
        with self._lock:
            if self._processes is None and self._are_threads_too_slow():
                self._processes = self._start_processes()
        if self._processes is None:
            return self._threads.submit(work, self._shared, *arguments).result
        with _explaining_a_lost_process():
            return partial(_result_of_process, self._processes.submit(_run_in_process, work, *arguments))

    def run_alone(self, work: Callable[..., Result], *arguments: Any) -> Result:
        return work(self._shared, *arguments)

    def _are_threads_too_slow(self) -> bool:
        cpu = time.process_time() - self._cpu_before
        are_idle = CORES > 1 and cpu < _BUSY * CORES * (time.monotonic() - self._began)
        return cpu > _LONG_BATCH and are_idle and _can_start_processes()

    def _start_processes(self) -> ProcessPoolExecutor | None:
        import psutil

        count = min(CORES, _MOST_PROCESSES, psutil.virtual_memory().available // _BYTES_A_PROCESS)
        if count < 2:
            return None
        context = multiprocessing.get_context("spawn")  # a fork would copy the locks that our threads hold
        lifeline, held = context.Pipe(duplex=False)
        pool = ProcessPoolExecutor(count, context, _begin_process, (pickle.dumps(self._shared), lifeline))
        self._closing.enter_context(pool)
        self._closing.enter_context(held)
        return pool


def _can_start_processes() -> bool:
    """Whether the main program is ours, or a notebook. A new process would run a user's script again from its top."""
    main = sys.modules["__main__"]
    entry_point = getattr(main, "main", None)
    return not hasattr(main, "__file__") or getattr(entry_point, "__module__", "") == "workbench.cli"


_process_shared: object = None


def _begin_process(packed: bytes, lifeline: Any) -> None:
    """Unpack what is shared. The process ends as soon as its parent lets go of the pipe, or is killed."""
    global _process_shared

    def watch() -> None:
        with suppress(OSError):
            lifeline.poll(None)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=watch, daemon=True).start()
    _process_shared = pickle.loads(packed)


def _run_in_process(work: Callable[..., Result], *arguments: Any) -> Result:
    with one_blas_thread():
        return work(_process_shared, *arguments)


def _result_of_process(future: Future[Result]) -> Result:
    with _explaining_a_lost_process():
        return future.result()


@contextmanager
def _explaining_a_lost_process() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor as error:
        raise WorkbenchError("A worker process was ended, perhaps for lack of memory.") from error


class _Cluster(Workers):
    """A Dask cluster, whose scheduler gives the jobs of a worker that dies to another."""

    def __init__(self, shared: object, address: str, closing: ExitStack) -> None:
        try:
            import dask
            from distributed import Client
        except ImportError as error:
            raise WorkbenchError(
                f"A scheduler needs the cluster extra (pip install '{OWN_PACKAGE}[cluster]')."
            ) from error

        if not address.strip():
            raise WorkbenchError("The scheduler's address is empty.")
        for logger in map(logging.getLogger, _DASK_LOGS):
            closing.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL)
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError) as error:
            raise WorkbenchError(f"No Dask scheduler answers at {address}: {error}") from error
        self._client = closing.enter_context(client)
        self._address = address
        self._watching = threading.Lock()
        self._empty_since: float | None = None  # when it was first seen to have lost all its workers
        with self._explaining():
            threads = sum(client.nthreads().values())
        self._had_workers = threads > 0
        if not threads:
            log.warning("The scheduler at %s has no workers yet; waiting for one.", address)
        self.slots = max(threads, _LEAST_SLOTS)
        packed = pickle.dumps(shared)
        self._label = (version(OWN_PACKAGE), hashlib.sha256(packed).hexdigest())
        # As the result of a job, and unlike scattered data, this outlives the workers that hold it.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": 2 * len(packed) + 10**7}):
            self._packed = client.submit(bytes, packed, key=f"shared-{self._label[1]}")

    def submit(self, work: Callable[..., Result], *arguments: Any) -> Callable[[], Result]:
        # Dask would look inside the arguments for its own tasks, and take our named tuples apart.
        job = pickle.dumps((work, arguments))
        with self._explaining():
            future = self._client.submit(_run_on_cluster, self._label, self._packed, job, pure=False)

        def result() -> Result:
            with self._explaining():
                while not future.done():
                    with suppress(TimeoutError):
                        return pickle.loads(future.result(_WATCH_SECONDS))
                    self._watch()
                return pickle.loads(future.result())

        return result

    def _watch(self) -> None:
        """Say so if the last worker has gone, and give up if no other comes."""
        with self._watching:
            if self._client.nthreads():
                self._had_workers = True
                self._empty_since = None
            elif self._had_workers and self._empty_since is None:
                self._empty_since = time.monotonic()
                log.warning(
                    "The cluster at %s has lost its last worker; waiting %d seconds for another.",
                    self._address,
                    _RESTART_SECONDS,
                )
            elif self._empty_since is not None and time.monotonic() - self._empty_since > _RESTART_SECONDS:
                raise WorkbenchError(f"The cluster at {self._address} has no workers left.")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except WorkbenchError:
            raise
        except Exception as error:
            # A lost connection, a job that kills its workers, or a package that they lack.
            if self._client.status != "running":
                raise WorkbenchError(f"The Dask scheduler at {self._address} no longer answers.") from error
            cause = f"{type(error).__name__}: {' '.join(str(error).split())}"
            raise WorkbenchError(
                f"The cluster at {self._address} could not finish a job ({cause})."
            ) from error


_unpacked: dict[tuple[str, str], object] = {}  # on a cluster's worker: what its latest jobs share
_unpacking = threading.Lock()


def _run_on_cluster(label: tuple[str, str], packed: bytes, job: bytes) -> bytes:
    """`label` is the version of the workbench that sent the job, and a digest of what is `packed`."""
    with _unpacking:
        if label not in _unpacked:
            if (own := version(OWN_PACKAGE)) != label[0]:
                raise WorkbenchError(f"A worker has {OWN_PACKAGE} {own}, and this computer has {label[0]}.")
            _unpacked.clear()
            _unpacked[label] = pickle.loads(packed)
        shared = _unpacked[label]
    work, arguments = pickle.loads(job)
    with one_blas_thread():
        return pickle.dumps(work(shared, *arguments))
