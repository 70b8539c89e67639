"""Tells a journal that was cut to nothing from an empty file that someone made to be one.

The mark belongs to the file and not to its name, so it outlasts the contents and goes when the file is deleted.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

_ATTRIBUTE = "user.durable"
_SUFFIX = ".used"


def mark(path: Path, folder: Path) -> None:
    """Once its first page is on disk. `folder` is for systems where a file takes no attribute."""
    if is_marked(path, folder):
        return
    if sys.platform == "linux":
        with suppress(OSError):
            os.setxattr(path, _ATTRIBUTE, b"journal")
            return
    with suppress(OSError):
        folder.mkdir(mode=0o700, exist_ok=True)
        _by_number(path, folder).touch()


def is_marked(path: Path, folder: Path) -> bool:
    if sys.platform == "linux":
        with suppress(OSError):
            return bool(os.getxattr(path, _ATTRIBUTE))
    return os.path.exists(_by_number(path, folder))


def forget_marks(folder: Path) -> None:
    """Before a new file is made, which may get a deleted one's number."""
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.endswith(_SUFFIX):
                os.unlink(folder / name)


def _by_number(path: Path, folder: Path) -> Path:
    return folder / f"{path.stat().st_ino}{_SUFFIX}"
