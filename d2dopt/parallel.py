"""Running one function over many items: in worker processes, on any `Executor`, or on a Dask cluster."""

import atexit
import faulthandler
import gc
import os
import signal
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cached_property, lru_cache, partial
from typing import Any, NamedTuple

import cloudpickle
import loky
from tqdm import tqdm

from d2dopt import checks

MAX_WORKERS = 10_000

_ASSUMED_WORKERS = 32  # For an executor, which has no public way to tell.
_HELD_RESULTS = 64  # How far the others may run ahead of one slow item.
_STOP = getattr(signal, "SIGUSR1", None)  # Tells a worker to drop its item.
_GRACE_SECONDS = 1.0  # For it to do so.
_EXIT_SECONDS = 5.0  # For it to exit, which a thread that the user's function left running could prevent.
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}

_installed: "_Portable | None" = None  # In one of our own workers, the function that it runs.


class WorkerDied(ChildProcessError):
    """A worker process ended in the middle of an item, after `seconds` if that is known."""

    seconds: float | None = None


class Workers(NamedTuple):
    """A function and a place to run it. `size` is asked again and again, since a cluster may grow."""

    submit: Callable[[Any], Future]
    size: Callable[[], int]
    deaths: tuple[type[Exception], ...] = (BrokenExecutor,)

    def run(self, items: Iterable[Any]) -> Iterator[Callable[[], Any]]:
        """For each item in order, once it is done, a call that returns its result or raises its error.

        Items are drawn only as workers come free, so there may be any number of them.
        """
        waiting, end = iter(items), object()
        queue: deque[Future] = deque()
        running: set[Future] = set()
        try:
            while True:
                count = max(1, self.size())
                while len(running) < 2 * count and len(queue) < 4 * count + _HELD_RESULTS:
                    if (queue and queue[0].done()) or (item := next(waiting, end)) is end:
                        break
                    queue.append(self._submitted(item))
                    running.add(queue[-1])
                if not queue:
                    return
                running = wait(running, 0 if queue[0].done() else None, FIRST_COMPLETED).not_done
                while queue and queue[0].done():
                    yield partial(self._result, queue.popleft())
        finally:
            for future in running:
                future.cancel()

    def _submitted(self, item: Any) -> Future:
        try:
            return self.submit(item)
        except BrokenExecutor as error:
            return _finished(_raise, error)

    def _result(self, future: Future) -> Any:
        try:
            return future.result()
        except self.deaths as error:
            raise WorkerDied(f"a worker died: {error}") from error


@contextmanager
def start_workers(
    function: Callable[[Any], Any], workers: int | None, executor: Executor | None, scheduler: Any
) -> Iterator[Workers]:
    """Workers for `function`, which may be a lambda or come from a notebook.

    workers: how many processes to start: one per core by default. With 0 the work is done in this process.
    executor: any `concurrent.futures.Executor` instead, which is left open. `workers` then tells its size.
    scheduler: a Dask cluster instead: its address, or a ``Client``, which is left open.
    """
    if workers is not None:
        workers = checks.whole("workers", workers, at_most=MAX_WORKERS)
    if scheduler is not None and (executor is not None or workers is not None):
        raise ValueError("scheduler cannot be combined with workers or executor: the cluster has its own workers")
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(f"executor must be a concurrent.futures.Executor, got {type(executor).__name__}")
    portable = _Portable(function)
    with ExitStack() as stack:
        if scheduler is not None:
            yield stack.enter_context(_on_cluster(portable, scheduler))
        elif executor is not None:
            # The item travels by cloudpickle too, as it may be a problem whose class is the user's.
            yield Workers(
                lambda item: executor.submit(_Portable(lambda _: portable(item)), None),
                lambda: workers or _ASSUMED_WORKERS,
            )
        elif workers == 0:
            yield Workers(partial(_finished, function), lambda: 1)
        else:
            processes = _Processes(portable, workers or loky.cpu_count())
            stack.callback(processes.close)
            yield Workers(processes.submit, lambda: processes.count)


def progress_bar(total: int | None, done: int, unit: str, shown: bool | None) -> tqdm:
    """A bar with the rate and the time left. By default it shows on a terminal only."""
    return tqdm(total=total, initial=done, unit=f" {unit}", disable=None if shown is None else not shown, smoothing=0.1)


def exit_after(seconds: float | None) -> None:
    """In one of our own workers, end the process after `seconds`, even inside native code. ``None`` calls that off."""
    if _installed is None:
        return
    if seconds is None:
        faulthandler.cancel_dump_traceback_later()
    else:
        faulthandler.dump_traceback_later(seconds, exit=True, file=_nowhere())


@lru_cache
def _nowhere() -> int:
    return os.open(os.devnull, os.O_WRONLY)


class _Portable:
    """A function that any executor can send, as it travels by cloudpickle. Each worker unpacks it once."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self.function = function

    def __call__(self, item: Any) -> Any:
        return self.function(item)

    @cached_property
    def packed(self) -> tuple[str, bytes]:
        try:
            return uuid.uuid4().hex, cloudpickle.dumps(self.function)
        except Exception as error:
            raise TypeError(f"your function cannot be sent to a worker ({error}); workers=0 runs it here") from error

    def __reduce__(self) -> tuple[Any, ...]:
        return _Packed, self.packed


class _Packed(NamedTuple):
    """Unpacked when called, so that a missing module is the item's error and does not break the worker."""

    key: str
    pickled: bytes

    def __call__(self, item: Any) -> Any:
        return _unpacked(self)(item)


@lru_cache(maxsize=2)
def _unpacked(packed: _Packed) -> Callable[[Any], Any]:
    return cloudpickle.loads(packed.pickled)


class _Process:
    """A pool of one process. loky does not run the main script again, so that needs no ``__main__`` guard."""

    def __init__(self, function: _Packed) -> None:
        self._pool = loky.ProcessPoolExecutor(
            1, initializer=_install, initargs=(function, os.getpid()), env=_ONE_THREAD
        )
        self._pid = self._latest = self._pool.submit(os.getpid)

    def submit(self, item: Any) -> Future:
        self._latest = self._pool.submit(_call_installed, item)
        return self._latest

    def stop(self) -> None:
        """It is killed only if it will not stop, since it then cannot free its semaphores and temporary files."""
        with suppress(RuntimeError, OSError):  # It has died.
            if _STOP and self._pid.done() and not self._latest.done():
                os.kill(self._pid.result(), _STOP)
                wait([self._latest], _GRACE_SECONDS)
            self._pool.submit(exit_after, _EXIT_SECONDS)
        self._pool.shutdown(kill_workers=not self._latest.done())


class _Processes:
    """A process for each thread, so that a death costs one item. In a shared pool it fails them all."""

    def __init__(self, function: _Portable, count: int) -> None:
        self.count = count
        self._function = _Packed(*function.packed)
        self._threads = ThreadPoolExecutor(count)
        self._own: dict[int, _Process] = {}
        self._lock, self._closed = threading.Lock(), False

    def submit(self, item: Any) -> Future:
        return self._threads.submit(self._run, item)

    def close(self) -> None:
        with self._lock:
            self._closed, processes = True, list(self._own.values())
        self._threads.shutdown(wait=False, cancel_futures=True)
        with ThreadPoolExecutor(self.count) as together:
            list(together.map(_Process.stop, processes))
        self._threads.shutdown()

    def _run(self, item: Any) -> Any:
        thread, began = threading.get_ident(), time.perf_counter()
        with self._lock:
            if self._closed:
                return None
            if thread not in self._own:
                self._own[thread] = _Process(self._function)
            future = self._own[thread].submit(item)
        try:
            return future.result()
        except BrokenExecutor as error:
            with self._lock:
                if not self._closed:
                    self._own.pop(thread).stop()
            died = WorkerDied("a worker died: it crashed, was killed or ran out of memory")
            died.seconds = time.perf_counter() - began
            raise died from error


def _install(function: _Portable, parent: int) -> None:
    global _installed
    _installed = function
    gc.set_threshold(100_000)  # At the default, collecting takes a fifth of the time that loading numba does.
    atexit.register(gc.freeze)  # And at exit, as long again.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent hears Ctrl-C too, and ends its workers.
    if _STOP:
        signal.signal(_STOP, signal.default_int_handler)
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    """Leave no worker behind when the parent is killed."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


def _call_installed(item: Any) -> Any:
    assert _installed is not None
    return _installed(item)


@contextmanager
def _on_cluster(function: _Portable, scheduler: Any) -> Iterator[Workers]:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise ImportError("a cluster needs Dask: pip install 'd2dopt[cluster]'") from error

    @lru_cache(maxsize=1)
    def threads(_second: int) -> int:
        return sum(client.nthreads().values())

    with nullcontext(scheduler) if isinstance(scheduler, Client) else Client(scheduler, set_as_default=False) as client:
        try:
            submit = partial(client.get_executor(pure=False).submit, _Packed(*function.packed))
            yield Workers(submit, lambda: threads(int(time.monotonic())), (KilledWorker,))
        except Exception as error:  # Dask has many ways to fail once it has closed, and some have no message.
            if client.status == "running" and not isinstance(error, (CancelledError, CommClosedError)):
                raise
            raise ConnectionError("the Dask cluster or its client has closed, or has cancelled the work") from error


def _finished(function: Callable[[Any], Any], item: Any) -> Future:
    future: Future = Future()
    try:
        future.set_result(function(item))
    except Exception as error:
        future.set_exception(error)
    return future


def _raise(error: Exception) -> None:
    raise error
