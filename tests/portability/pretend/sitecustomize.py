"""With this folder on PYTHONPATH, a process loses what the system in PRETEND_PLATFORM does not have.

Our packages see that name in `sys.platform`. Python and the libraries see the real one, since they must go on working.
"""

import asyncio
import fcntl
import os
import signal
import socket
import subprocess
import sys
from functools import partial

LINUX_ONLY = {
    os: "sched_getaffinity getrandom pipe2 fdatasync posix_fadvise memfd_create eventfd O_TMPFILE",
    fcntl: "F_OFD_GETLK F_OFD_SETLK F_OFD_SETLKW",
    signal: "sigtimedwait sigwaitinfo",
}
UNIX_ONLY = {
    os: "fork forkpty register_at_fork killpg setsid getpgid getpgrp tcgetpgrp getuid geteuid getgid uname "
    "chown mkfifo statvfs major minor nice getloadavg pread pwrite O_NONBLOCK O_DIRECTORY O_NOFOLLOW",
    signal: "SIGKILL SIGHUP SIGQUIT SIGPIPE SIGALRM SIGSTOP SIGCONT SIGUSR1 SIGWINCH SIG_BLOCK SIG_UNBLOCK "
    "pthread_sigmask pthread_kill sigwait alarm setitimer",
    socket: "AF_UNIX",
}
UNIX_MODULES = "fcntl resource termios tty pty pwd grp syslog"
PRETENDED = os.environ["PRETEND_PLATFORM"]


class Platform(str):
    __hash__ = str.__hash__

    def _seen(self):
        package = sys._getframe(2).f_globals["__name__"].partition(".")[0]
        return PRETENDED if package in ("durable", "journal", "sandbox") else str(self)

    def __eq__(self, other):
        return self._seen() == other

    def __ne__(self, other):
        return self._seen() != other


def remove(table):
    for module, names in table.items():
        for name in names.split():
            vars(module).pop(name, None)


def not_implemented(*args):
    raise NotImplementedError


if PRETENDED == "win32":
    import psutil  # noqa: F401 (it has a half for each system, and this one needs what is about to go)

    socket.socketpair = partial(socket.socketpair, socket.AF_UNIX)
    for process in subprocess.Popen, asyncio.base_subprocess.BaseSubprocessTransport:
        process.kill = lambda self, number=signal.SIGKILL: self.send_signal(number)
    for name in "add_signal_handler", "add_reader", "add_writer":
        setattr(asyncio.SelectorEventLoop, name, not_implemented)
    sys.modules.update(dict.fromkeys(UNIX_MODULES.split()))
    remove(UNIX_ONLY)
remove(LINUX_ONLY)
sys.platform = Platform(sys.platform)
