"""A name that is defined later, or only for type checkers. From Python 3.14 it needs no quotes."""

import inspect
import sys
import typing

import pytest

import durable
from durable.agents.functions import FunctionTool

FLOW = """
from dataclasses import dataclass
from typing import TYPE_CHECKING
import durable

if TYPE_CHECKING:
    from decimal import Context

@durable.activity
def make(size: int, context: Context | None = None) -> Box:
    return Box(size)

@durable.workflow
async def main(given: Box, context: Context | None = None) -> Box:
    return await make(given.size + 1)

@dataclass
class Box:
    size: int
    context: Context | None = None

@durable.activity(ignore=["context"])
def measure(size: int, context: Context | None = None) -> Context: ...
"""
POSTPONING = ["from __future__ import annotations\n", *([""] if sys.version_info >= (3, 14) else [])]


@pytest.fixture(params=POSTPONING, ids=lambda line: "postponed" if line else "lazy")
def source(request):
    return request.param + FLOW


async def test_a_run_needs_no_annotation_to_be_defined_yet(project, source):
    flow = project.load(source)
    for _ in range(2):
        assert await durable.run(flow.main, flow.Box(1), id="r") == flow.Box(2)


def test_the_command_line_converts_by_the_annotations_that_are_defined(project, source):
    project.write("flow.py", source)
    assert project.durable("run", "flow.py", 'given={"size": 1}').stdout == '{"size": 2, "context": null}\n'


def test_a_tool_needs_only_the_annotations_of_what_the_model_gives(project, source):
    assert '"size"' in str(FunctionTool(project.load(source).measure).spec)


def test_an_activity_shows_its_functions_annotations_to_other_libraries():
    @durable.activity
    def repeat(text: str, times: int) -> str: ...

    expected = {"text": str, "times": int, "return": str}
    assert typing.get_type_hints(repeat) == inspect.get_annotations(repeat) == expected
    assert repeat.options(label="x").__annotations__ == expected
