"""Making Ctrl-C safe around compiled code.

A KeyboardInterrupt raised while numba builds a kernel's result crashes the interpreter, and that is exactly where a
Ctrl-C pressed during the kernel lands. HiGHS swallows the one that stops it. So the signal is also noted, and raised
again at the next `check`.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_stack
from types import FrameType

_guarding: list[bool] = []  # Asking the signal module costs more than a small kernel does.
_pressed: list[bool] = []


@contextmanager
def guarded() -> Iterator[None]:
    """Wrap, or decorate, any public call that runs kernels for long. A user's own signal handler is left alone."""
    if _guarding or not _on_main_thread() or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    try:
        _guarding.append(True)
        signal.signal(signal.SIGINT, _note)
        yield
        check()
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        _guarding.clear()
        _pressed.clear()


def check() -> None:
    if _pressed and _on_main_thread():
        _pressed.clear()
        raise KeyboardInterrupt


def safe_to_raise(frame: FrameType | None) -> bool:
    """Whether a signal handler that interrupted `frame` may raise: not while numba builds a kernel's result."""
    modules = (one.f_globals.get("__name__", "") for one, _ in walk_stack(frame))
    return not any(module.startswith(("numba.core.serialize", "namedtuple_")) for module in modules)


def _note(_: int, frame: FrameType | None) -> None:
    _pressed.append(True)
    if safe_to_raise(frame):
        raise KeyboardInterrupt


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
