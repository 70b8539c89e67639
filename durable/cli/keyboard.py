"""Lines from the terminal, read without a thread so that a read can be given up."""

import os
import select
import sys


def is_ours() -> bool:
    """A job in the background is stopped if it reads."""
    try:
        return sys.platform != "win32" and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:  # not the controlling terminal, so there is no job control
        return os.isatty(0)


def discard_typed() -> None:
    """What was typed for one question, or for none, must not answer the next."""
    if sys.platform != "win32" and is_ours():
        import termios

        termios.tcflush(0, termios.TCIFLUSH)


def entered_line() -> str | None:
    """None until there is one. Raises EOFError after Ctrl-D."""
    if not (is_ours() and select.select([0], [], [], 0)[0]):
        return None
    if not (data := os.read(0, 2**16)):
        raise EOFError
    return data.decode(sys.stdin.encoding, "replace").rstrip("\r\n")
