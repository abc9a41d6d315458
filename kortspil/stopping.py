"""Ctrl-C, and the SIGTERM that a scheduler sends before it kills. Both mean the same here."""

import _thread
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

STOP_SIGNALS = signal.SIGINT, signal.SIGTERM
STOPPED = "Stopped."
_SIGNAL_STATUS = 128  # A shell reports a signal as this plus its number.
_AGAIN_SECONDS = 0.05

_Handler = Callable[[int, Any], None]

_heard: list[int] = []  # The signals that the present command has been sent.
_asked = threading.Event()


def ask_to_stop(*_: object) -> None:
    """In a worker, from any thread: what runs is to save and end, and nothing more is to begin."""
    _asked.set()


def is_asked_to_stop() -> bool:
    return _asked.is_set()


def was_signalled() -> bool:
    return bool(_heard)


def exit_status() -> int:
    return _SIGNAL_STATUS + (_heard[0] if _heard else signal.SIGINT)


def guard_the_programs_imports() -> None:
    """If this process is the `kortspil` program, a signal ends it quietly until its work begins."""
    started_as = sys.orig_argv[-len(sys.argv) :][:1]
    if [Path(each).stem for each in started_as] == ["kortspil"]:
        _take_over(_exit_at_once)


@contextmanager
def signals_interrupt() -> Iterator[None]:
    """Makes both signals raise `KeyboardInterrupt`, so that drafts and workers are cleared away."""

    def interrupt_again(unraisable: Any) -> None:
        # Python drops what is raised in a finaliser or a callback, and Numba's compiler has many.
        if issubclass(unraisable.exc_type, KeyboardInterrupt):
            threading.Timer(_AGAIN_SECONDS, _thread.interrupt_main, _heard[-1:]).start()
            del _heard[-1:]
        else:
            usual_hook(unraisable)

    usual_hook, sys.unraisablehook = sys.unraisablehook, interrupt_again
    _heard.clear()
    try:
        with _handled_by(_interrupt):
            yield
    finally:
        sys.unraisablehook = usual_hook


@contextmanager
def signals_held_back() -> Iterator[Callable[[], bool]]:
    """Yields a test of whether to stop, so that work can be saved whole. Ctrl-C twice overrides it.

    A signal that the work did not act on interrupts at the end.
    """
    held: list[int] = []

    def hold_back(number: int, _frame: Any) -> None:
        if number == signal.SIGINT and held:
            raise KeyboardInterrupt
        held.append(number)
        _heard.append(number)

    with _handled_by(hold_back):
        yield lambda: bool(held) or is_asked_to_stop()
    if held:
        raise KeyboardInterrupt


@contextmanager
def signals_blocked() -> Iterator[None]:
    """Processes started meanwhile hear neither signal until they call `unblock_signals`."""
    if sys.platform == "win32":
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def unblock_signals() -> None:
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)


def _interrupt(number: int, _frame: Any) -> None:
    # `timeout` and others send SIGTERM twice, which must not cut the clearing away short.
    is_repeat = number == signal.SIGTERM and was_signalled()
    _heard.append(number)
    if not is_repeat:
        raise KeyboardInterrupt


def _exit_at_once(number: int, _frame: Any) -> None:
    # An exception in the middle of an import can turn into any other, or crash the process.
    if not was_signalled():
        os.write(2, f"{STOPPED}\n".encode())
    os._exit(_SIGNAL_STATUS + number)


@contextmanager
def _handled_by(handler: _Handler) -> Iterator[None]:
    before = _take_over(handler)
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def _take_over(handler: _Handler) -> dict[int, Any]:
    """Returns the earlier handlers. A signal that the user's program handles or ignores is left."""
    if threading.current_thread() is not threading.main_thread():
        return {}
    usual = signal.SIG_DFL, signal.default_int_handler, _interrupt, _exit_at_once
    free = [number for number in STOP_SIGNALS if signal.getsignal(number) in usual]
    return {number: signal.signal(number, handler) for number in free}
