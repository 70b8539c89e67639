"""What is forbidden, and what to tell the user.

Only the lowest entry points are listed: pathlib, shutil, tempfile, secrets, subprocess, threading and
most libraries end up in one of them. A name that this platform or version lacks is passed over.
"""

import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple


class Rule(NamedTuple):
    problem: str
    remedy: str
    allows: Callable[..., bool] | None = None  # Given a call's arguments: is this use harmless?


def _has_time(seconds: object = None, *_: object, **__: object) -> bool:
    return seconds is not None


def _has_format_and_time(*args: object, **_: object) -> bool:
    return len(args) > 1


def _is_time_zone_file(file: Any = None, *_: object, **__: object) -> bool:
    # ZoneInfo opens its file from C, so no frame on the stack gives it away.
    folders = getattr(sys.modules.get("zoneinfo"), "TZPATH", ())
    return isinstance(file, str) and any(file.startswith(os.path.join(folder, "")) for folder in folders)


_VARIES = "would give another value on replay"
MOVE = "Move this into an @activity."

CLOCK = Rule(_VARIES, "Use `durable.now()`, or move this into an @activity.")
SLEEP = Rule("would block every task, and sleep again on replay", "Use `await asyncio.sleep()`.")
RANDOM = Rule(_VARIES, "Use `durable.random()`, or move this into an @activity.")
UUID = Rule(_VARIES, "Use `durable.uuid4()`, or move this into an @activity.")
ENVIRONMENT = Rule(
    "depends on the process, which may be another one on replay",
    "Pass the value to the workflow as an argument, or move this into an @activity.",
)
FILES = Rule("uses the file system, which may have changed by the time of a replay", MOVE)
DATABASE = Rule("uses a database, which may have changed by the time of a replay", MOVE)
NETWORK = Rule("uses the network, and would do so again on replay", MOVE)
PROCESS = Rule("acts on a process, and would do so again on replay", MOVE)
THREAD = Rule("runs code in a thread, whose timing a replay cannot repeat", MOVE)
INPUT = Rule("would ask again on replay", "Use `await durable.ask()`, or move this into an @activity.")

# Module, names, rule.
FUNCTIONS = [
    ("time", "time time_ns monotonic monotonic_ns perf_counter perf_counter_ns", CLOCK),
    ("time", "process_time process_time_ns thread_time thread_time_ns clock_gettime clock_gettime_ns", CLOCK),
    ("time", "localtime gmtime ctime asctime", CLOCK._replace(allows=_has_time)),
    ("time", "strftime", CLOCK._replace(allows=_has_format_and_time)),
    ("time", "sleep", SLEEP),
    ("os", "times", CLOCK),
    ("os", "urandom getrandom", RANDOM),
    ("random", "random uniform triangular randint randrange getrandbits randbytes choice choices", RANDOM),
    ("random", "sample shuffle seed getstate setstate gauss normalvariate lognormvariate", RANDOM),
    ("random", "expovariate vonmisesvariate gammavariate betavariate binomialvariate", RANDOM),
    ("random", "paretovariate weibullvariate", RANDOM),
    ("_uuid", "generate_time_safe UuidCreate", UUID),
    ("os", "getpid getppid getcwd getcwdb chdir getlogin uname cpu_count putenv unsetenv", ENVIRONMENT),
    ("socket", "gethostname", ENVIRONMENT),
    ("builtins", "open", FILES._replace(allows=_is_time_zone_file)),
    ("os", "open stat lstat statvfs access listdir scandir readlink mkdir rmdir remove unlink", FILES),
    ("os", "rename replace link symlink chmod chown utime truncate mkfifo", FILES),
    ("_sqlite3", "connect", DATABASE),
    ("socket", "gethostbyname gethostbyname_ex gethostbyaddr getnameinfo", NETWORK),
    ("_socket", "getaddrinfo", NETWORK),
    ("os", "system fork forkpty posix_spawn posix_spawnp execv execve startfile kill killpg", PROCESS),
    ("os", "pipe pipe2", PROCESS),  # subprocess makes its pipes first, and would leak them.
    ("_posixsubprocess", "fork_exec", PROCESS),
    ("_thread", "start_new_thread start_joinable_thread", THREAD),
    ("builtins", "input", INPUT),
]
if "nt" in sys.builtin_module_names:  # An import that fails searches the whole path.
    FUNCTIONS += [
        ("nt", "_path_exists _path_lexists _path_isdir _path_isfile _path_islink", FILES),
        ("_winapi", "CreateProcess", PROCESS),
    ]

# Module, class, names, rule.
METHODS = [
    ("os", "_Environ", "__getitem__ __setitem__ __delitem__ __iter__", ENVIRONMENT),
    ("socket", "socket", "__init__ connect connect_ex bind accept send sendall sendto sendmsg", NETWORK),
    ("socket", "socket", "recv recv_into recvfrom recvfrom_into recvmsg", NETWORK),
    ("_sqlite3", "Connection", "cursor execute executemany executescript commit rollback", DATABASE),
    ("_sqlite3", "Cursor", "execute executemany executescript", DATABASE),
]

# A hit inside one of these modules is told as the call that the user made: uuid4(), not urandom().
FRONTS = {
    "uuid": UUID,
    "secrets": RANDOM,
    "random": RANDOM,
    "pathlib": FILES,
    "glob": FILES,
    "shutil": FILES,
    "tempfile": FILES,
    "socket": NETWORK,
    "http": NETWORK,
    "urllib": NETWORK,
    "smtplib": NETWORK,
    "subprocess": PROCESS,
    "multiprocessing": PROCESS,
    "threading": THREAD,
}
