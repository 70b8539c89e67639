"""docs/api.md has every public name, with its real signature."""

import inspect
import re
from functools import reduce

import pytest

import durable
from tests.support import ROOT

ROW = re.compile(r"^\| `((?:await )?([\w.]+)[^`]*)` \|", re.MULTILINE)
WITH_ALL_METHODS = "Runtime", "Handle", "Child", "Activity", "saga"


def rows():
    return {name: shown for shown, name in ROW.findall((ROOT / "docs/api.md").read_text(encoding="utf-8"))}


class Named:
    """A default that shows as its name."""

    def __init__(self, name):
        self.name = name

    def __repr__(self):
        return self.name


def bare(parameter):
    default = parameter.default
    if default is not parameter.empty and "<" in repr(default):
        default = Named(getattr(default, "__name__", "..."))
    return parameter.replace(annotation=parameter.empty, default=default)


def find(name):
    return reduce(getattr, name.split("."), durable)


def signature(name):
    parameters = inspect.signature(thing := find(name)).parameters.values()
    shown = inspect.Signature([bare(each) for each in parameters if each.name != "self"])
    return f"{'await ' * inspect.iscoroutinefunction(inspect.unwrap(thing))}{name}{shown}"


def test_every_public_name_is_listed():
    assert {name for name in rows() if "." not in name} == set(durable.__all__)


@pytest.mark.parametrize("owner", WITH_ALL_METHODS)
def test_every_method_is_listed(owner):
    methods = [name for name, member in vars(find(owner)).items() if inspect.isfunction(member)]
    assert {f"{owner}.{name}" for name in methods if name[0] != "_"} <= rows().keys()


def test_the_signatures_are_the_real_ones():
    listed = rows()
    called = [name for name in listed if inspect.isroutine(find(name)) or "(" in listed[name]]
    assert {name: listed[name] for name in called} == {name: signature(name) for name in called}
