"""The script that this process runs, and the settings that its start-up gives to a workflow."""

from __future__ import annotations

import sys
from functools import lru_cache
from typing import TYPE_CHECKING

from .modules import Module, module_of
from .project import is_project, namespace_of

if TYPE_CHECKING:
    from .startup import StartUp


def start_up() -> StartUp | None:
    """None if it sets nothing."""
    for name in "__main__", "__mp_main__":  # the second in an executor's worker
        namespace = namespace_of(sys.modules.get(name, sys))
        if is_project(namespace) and (found := _read(module_of(namespace))):
            return found
    return None


@lru_cache(maxsize=4)
def _read(script: Module) -> StartUp | None:
    if not script.main_block():
        return None
    from .startup import StartUp

    found = StartUp(script)
    return found if found.names or found.has_set_something() else None
