"""Finds a journal's file, or makes it."""

import os
import stat
import sys
import time
from contextlib import suppress
from pathlib import Path

from journal.errors import JournalError, NoJournal
from journal.sqlite.errors import emptied, explain, not_a_database, read_only
from journal.sqlite.used import forget_marks, is_marked
from journal.store import DEFAULT_FOLDER

_FINE_GRAIN, _COARSE_GRAIN = 0.03, 3.0
_MOUNTS = "/proc/self/mountinfo"
_NETWORKED = {"nfs", "nfs4", "cifs", "smb3", "afs", "ceph", "lustre", "gpfs", "fuse.sshfs", "fuse.glusterfs"}


def find_file(location: str, *, create: bool) -> Path:
    if location == ":memory:":
        raise JournalError(
            "a journal cannot be in memory. For a passing one, give a path in a temporary folder."
        )
    try:
        path = Path(os.path.realpath(os.path.expanduser(location)))
        if location.endswith(("/", os.sep)):
            raise _is_a_folder(path)
        try:
            found = path.stat()
        except FileNotFoundError:
            if not create:
                raise NoJournal(f"there is no journal at {path}") from None
            try:
                _create_private(path)
            except OSError as error:
                raise (
                    read_only(path) if isinstance(error, PermissionError) else explain(error, path)
                ) from None
            return path
        # It is measured again, since whoever is making it marks it after filling it.
        if found.st_size <= 1 and is_marked(path, owners_folder(path)) and size_of(path) <= 1:
            raise emptied(path)
    except (OSError, ValueError) as error:
        raise JournalError(
            f"cannot use the journal {location!r}: {getattr(error, 'strerror', None) or error}"
        ) from None
    if stat.S_ISDIR(found.st_mode):
        raise _is_a_folder(path)
    # SQLite takes a file of one byte for empty. On some disks it begins a new one with an "S" itself.
    if not stat.S_ISREG(found.st_mode) or (found.st_size == 1 and path.read_bytes() != b"S"):
        raise not_a_database(path)
    return path


def beside(path: Path, suffix: str) -> Path:
    return path.with_name(f"{path.name}-{suffix}")


def owners_folder(path: Path) -> Path:
    return beside(path, "owners")


def size_of(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0


def is_writable(path: Path) -> bool:
    """SQLite would find out too late, and leave a read-only log behind."""
    return os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)


def keep_private(path: Path) -> None:
    """`touch` lets everyone read. Those who may write too were let in on purpose."""
    with suppress(OSError):
        mode = stat.S_IMODE(path.stat().st_mode)
        if readers := mode & ~(mode << 1) & (stat.S_IRGRP | stat.S_IROTH):
            path.chmod(mode & ~readers)


def refuse_network(path: Path) -> None:
    """The log's index is shared memory. A second machine would not see it, and would damage the journal."""
    if sys.platform != "linux":
        return
    with suppress(OSError), open(_MOUNTS, errors="replace") as mounts:
        device = path.stat().st_dev
        number = f"{os.major(device)}:{os.minor(device)}"
        for fields in map(str.split, mounts):
            if fields[2] == number and (kind := fields[fields.index("-") + 1]) in _NETWORKED:
                raise JournalError(
                    f"the journal {path} is on a network file system ({kind}), where SQLite can lose commits. "
                    "Name a path on a local disk, or a postgresql:// URL, with --journal or DURABLE_JOURNAL."
                )


class OpenFiles:
    """SQLite writes on into a file that has been unlinked, and all that it writes there is lost."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._folder = str(path.parent)
        self._settled: object = None
        self._known = {name: _stat(name) for name in (str(path), f"{path}-wal")}

    def is_displaced(self) -> bool:
        return not _is_same(self._known[str(self._path)], _stat(str(self._path)))

    def check(self) -> None:
        # Once a file's times have been asked for, Linux updates them on the next write, which makes its sync a
        # third slower. No file can come or go without a change of its folder, so that is asked first.
        folder = _stat(self._folder)
        state = folder and (folder.st_dev, folder.st_ino, folder.st_mtime_ns, folder.st_ctime_ns)
        if state and state == self._settled:
            return
        is_settled = folder and _is_settled(folder)
        self._check_files()
        self._settled = state if is_settled else None

    def _check_files(self) -> None:
        for name, known in self._known.items():
            if known and not _is_same(known, found := _stat(name)):
                raise JournalError(
                    f"the journal {self._path} was {'replaced' if found else 'deleted'} while it was in use, so "
                    "nothing more can be recorded. If a run cleans its own folder, as `git clean -fdx` does, keep "
                    "the journal elsewhere with --journal or DURABLE_JOURNAL."
                )


def _is_settled(folder: os.stat_result) -> bool:
    """Whether its last change is so long ago that another would show, however coarse the file system's clock."""
    grain = _FINE_GRAIN if folder.st_mtime_ns % 10**9 else _COARSE_GRAIN
    return time.time() - max(folder.st_mtime, folder.st_ctime) > grain


def _stat(name: str) -> os.stat_result | None:
    try:
        return os.stat(name)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _is_same(known: os.stat_result | None, found: os.stat_result | None) -> bool:
    return os.path.samestat(known, found) if known and found else known is found


def _is_a_folder(path: Path) -> JournalError:
    return JournalError(f"{path} is a folder; a journal is a file, such as {path / 'journal.db'}")


def _create_private(path: Path) -> None:
    """Prompts and results are nobody else's business, and have no place in git."""
    folder = path.parent
    if folder.name == DEFAULT_FOLDER or not folder.exists():
        new = [each for each in (folder, *folder.parents) if not each.exists()]
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for each in new:
            _sync(each.parent)
        try:
            with suppress(FileExistsError), open(folder / ".gitignore", "xb") as file:
                file.write(os.fsencode(f"/.gitignore\n/{path.name}*\n"))
        except OSError:  # as on a full disk: the next try must not take this step for done
            (folder / ".gitignore").unlink(missing_ok=True)
            with suppress(OSError):
                folder.rmdir()
            raise
    forget_marks(owners_folder(path))
    # Closing a descriptor drops this process's locks on the file, so only its creator may have one.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))


def _sync(folder: Path) -> None:
    """SQLite syncs the journal's folder, but not the entry that leads to it."""
    with suppress(OSError):  # Windows opens no folder
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
