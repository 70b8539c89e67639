"""From `FILE[:NAME]` or `MODULE[:NAME]` to a workflow, which may be a graph."""

from __future__ import annotations

import gc
import inspect
import os
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from durable.api.fingerprint.project import is_project_path
from durable.api.tracebacks import strip
from durable.api.typed import guess
from durable.api.workflow import Definition, definition_of, is_workflow
from durable.replay.errors import UsageError
from durable.runtime.engine import IMPORTING
from sandbox import guard

if TYPE_CHECKING:
    from durable.nodes.registry import Registry
    from journal.codec import Failure

_OURS = "durable", "journal", "sandbox"
_GRAPH = "graph"
"""The NAME of a graph file's workflow. The modules of its node types follow it, each after a comma."""
_NODES = "durable.nodes"


def _note_modules(context: click.Context, _: click.Parameter, modules: tuple[str, ...]) -> None:
    context.meta[_NODES] = modules


nodes_option = click.option(
    "--nodes",
    metavar="MODULE",
    multiple=True,
    expose_value=False,
    callback=_note_modules,
    help="A module or file with node types for graphs. It may be repeated.",
)


def _node_modules() -> tuple[str, ...]:
    context = click.get_current_context(silent=True)
    return tuple(context.meta.get(_NODES, ())) if context else ()


def is_graph_file(path: str) -> bool:
    return path.lower().endswith((".yaml", ".yml", ".json"))


class Target(NamedTuple):
    source: str
    """A file's absolute path, or a module's name."""
    name: str

    @classmethod
    def parse(cls, text: str) -> Target:
        source, _, name = text.rpartition(":")
        if not source or not (_is_dotted(name) or is_graph_file(source)) or os.path.isfile(text):
            source, name = text, ""
        is_file = source.endswith(".py") or is_graph_file(source) or os.path.isfile(source)
        is_module = _is_dotted(source) and not is_file
        return cls(source if is_module else os.path.abspath(os.path.expanduser(source)), name)

    def __str__(self) -> str:
        return f"{self.source}:{self.name}"


def _is_dotted(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


class _SourceOnly(SourceFileLoader):
    """A .pyc passes for current after an edit that keeps the file's size and second."""

    def path_stats(self, path: str) -> Any:
        raise OSError  # the documented way to say that bytecode cannot be checked


class _ProjectFinder(PathFinder):
    @classmethod
    def find_spec(
        cls, fullname: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = super().find_spec(fullname, path, target)
        file = spec and type(spec.loader) is SourceFileLoader and spec.origin
        if spec and file and is_project_path(file, fullname.partition(".")[0]):
            spec.loader = _SourceOnly(fullname, file)
        return spec


def load(target: Target) -> tuple[Definition, Target]:
    """The workflow, and the target with its name filled in."""
    if is_graph_file(target.source):
        return _load_graph(target)
    module = import_source(target.source)
    name = target.name or _only_workflow(module, target.source)
    return _definition(module, name, target.source), Target(target.source, name)


@contextmanager
def _importing(*folders: Path) -> Iterator[None]:
    """Around all that imports the user's code."""
    guard.install()
    gc.freeze()  # our own modules need not be searched for garbage again, least of all at exit
    if _ProjectFinder not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _ProjectFinder)
    sys.path[:0] = map(str, folders)
    importing = IMPORTING.set(True)
    try:
        yield
    finally:
        IMPORTING.reset(importing)


def import_source(source: str) -> ModuleType:
    is_file = os.path.isabs(source)
    root, name = _home(Path(source)) if is_file else (_working_folder(), source)
    if is_file and getattr(sys.modules.get(name), "__file__", None) == source and name != "__main__":
        return sys.modules[name]  # another of the user's files has imported it
    _refuse_clashes(root, name, is_file)
    with _importing(root):
        try:
            if is_file and Path(source).parent == root:
                return _execute(name, source)
            if is_file:
                sys.path.append(os.path.dirname(source))  # for `import sibling`, as a script may say
            __import__(name)
            return sys.modules[name]
        except (Exception, SystemExit) as error:
            raise _import_failure(error, source, root) from None


def left_to_start_up(failure: Failure, target: str) -> str | None:
    """The global that a NameError is about, if the target's `if __name__ == "__main__":` block would set it."""
    if failure.type_name != "NameError":
        return None
    from durable.api.fingerprint.modules import loaded_modules
    from durable.api.fingerprint.startup import StartUp

    source = Target.parse(target).source
    scripts = (
        m for m in loaded_modules() if source in (m.namespace.get("__file__"), m.namespace.get("__name__"))
    )
    names = (name for script in scripts for _, name in StartUp(script).names)
    return next((name for name in names if f"name {name!r} is not defined" in failure.message), None)


def _working_folder() -> Path:
    try:
        return Path.cwd()
    except FileNotFoundError:
        raise UsageError("the working folder has been deleted. Change to one that exists.") from None


def node_types(modules: Sequence[str] | None = None) -> Registry:
    """With those of `--nodes`, unless others are given."""
    from durable.nodes.registry import Registry

    with _importing():
        return Registry(_node_modules() if modules is None else modules)


@contextmanager
def _beside(graph: str) -> Iterator[str]:
    """For checking a graph file, which imports what it names. Gives the path that problems should show."""
    here, path = _working_folder(), Path(graph).absolute()
    with _importing(path.parent, here):
        yield str(path.relative_to(here) if path.is_relative_to(here) else path)


def _load_graph(target: Target) -> tuple[Definition, Target]:
    from durable.graphs import Graph

    modules = _node_modules() or target.name.split(",")[1:]
    with _beside(target.source) as path:
        graph = Graph.load(path, types=node_types(modules))
    return definition_of(graph), Target(target.source, ",".join([_GRAPH, *modules]))


def check_graph(file: str) -> list[str]:
    from durable.graphs import check_file

    with _beside(file) as path:
        return check_file(path, types=node_types())


def graphs_in(module: ModuleType) -> list[str]:
    """The names of its `Graph`s."""
    graph = getattr(sys.modules.get("durable.graphs"), "Graph", ())
    return [name for name, value in vars(module).items() if isinstance(value, graph)]


def _home(file: Path) -> tuple[Path, str]:
    """The folder to import it from, and its name there."""
    if not os.path.isfile(file):  # pathlib would raise for a name that is too long
        problem = "is a folder. Name a file in it" if os.path.isdir(file) else "does not exist"
        raise UsageError(f"{file} {problem}")
    root, parts = file.parent, [] if file.stem == "__init__" else [file.stem]
    if file.suffix == ".py" and "." not in file.stem:
        while (root / "__init__.py").is_file() and root.name.isidentifier():
            root, parts = root.parent, [root.name, *parts]
    return root, ".".join(parts) or file.stem


def _refuse_clashes(root: Path, name: str, is_file: bool) -> None:
    top = name.partition(".")[0]
    for taken in (*_OURS, *[top] * (is_file and top in sys.modules and top != "__main__")):
        ours = getattr(sys.modules[taken], "__file__", None)
        for theirs in root / f"{taken}.py", root / taken / "__init__.py":
            if os.path.isfile(theirs) and not (ours and theirs.samefile(ours)):
                raise _clash(theirs.parent if theirs.stem == "__init__" else theirs, taken)


def _clash(path: Path, name: str) -> UsageError:
    return UsageError(f"{path} has the name of the module {name!r}, which durable needs. Rename it.")


def _execute(name: str, file: str) -> ModuleType:
    name = "__workflow__" if name == "__main__" else name  # its `if __name__ == "__main__":` must not run
    spec = spec_from_file_location(
        name, file, loader=_SourceOnly(name, file), submodule_search_locations=None
    )
    assert spec
    module = sys.modules[name] = module_from_spec(spec)
    exec(compile(Path(file).read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return module


def _import_failure(error: BaseException, source: str, root: Path) -> UsageError:
    if isinstance(error, ImportError) and error.name:
        if f"{source}.".startswith(f"{error.name}."):
            return UsageError(f"there is no file or module {source!r}")
        if (top := error.name.partition(".")[0]) in _OURS[1:] and any((root / top).glob("*.py")):
            return _clash(root / top, top)
    lines = [line for line in traceback.format_exception(strip(error)) if '"<frozen importlib' not in line]
    if isinstance(error, SystemExit):
        lines.append('Put what only a script should do under `if __name__ == "__main__":`.')
    return UsageError(f"cannot import {source}\n{''.join(lines).rstrip()}")


def _candidates(module: ModuleType) -> list[str]:
    """The likeliest kind that it has: its own @workflows, Graphs, imported @workflows, or public `async def`s."""
    members = {value: name for name, value in reversed(vars(module).items()) if inspect.isfunction(value)}
    own = [fn for fn in members if fn.__module__ == module.__name__]
    plain = [fn for fn in own if inspect.iscoroutinefunction(fn) and not members[fn].startswith("_")]
    if not any(map(is_workflow, own)) and (graphs := graphs_in(module)):
        return sorted(graphs)
    found = list(filter(is_workflow, own)) or list(filter(is_workflow, members)) or plain
    return sorted(members[fn] for fn in found)


def _only_workflow(module: ModuleType, source: str) -> str:
    names = _candidates(module)
    if not names:
        raise UsageError(f"{source} has no workflow. A workflow is an `async def`.")
    if len(names) > 1:
        raise UsageError(
            f"{source} has several workflows: {', '.join(names)}. Name one, as in {source}:{names[0]}"
        )
    return names[0]


def _definition(module: ModuleType, name: str, source: str) -> Definition:
    found: Any = module
    try:
        for part in name.split("."):
            found = getattr(found, part)
    except AttributeError:
        raise UsageError(f"{source} has no {name!r}. {guess(name, _candidates(module))}") from None
    try:
        return definition_of(found)
    except TypeError as error:
        raise UsageError(f"{source}:{name}: {error}") from None
