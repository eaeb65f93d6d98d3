"""Making Ctrl-C safe around compiled code.

A KeyboardInterrupt raised while numba builds a kernel's result crashes the interpreter, and that is exactly where a
Ctrl-C pressed during the kernel lands. HiGHS swallows the one that stops it. So the signal is also noted, and raised
again at the next `check`.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_pressed: list[bool] = []


@contextmanager
def guarded() -> Iterator[None]:
    """Wrap, or decorate, any public call that runs kernels for long. A user's own signal handler is left alone."""
    if not _on_main_thread() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, _note)
    try:
        yield
        check()
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _pressed.clear()


def check() -> None:
    if _pressed and _on_main_thread():
        _pressed.clear()
        raise KeyboardInterrupt


def _note(_: int, frame: FrameType | None) -> None:
    _pressed.append(True)
    while frame:
        if frame.f_globals.get("__name__", "").startswith(("numba.core.serialize", "namedtuple_")):
            return
        frame = frame.f_back
    raise KeyboardInterrupt


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
