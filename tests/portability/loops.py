"""The event loops that an application may run us on. `pytest --host-loop NAME` runs every async test on one."""

import asyncio

import pytest


def debug():
    loop = asyncio.new_event_loop()
    loop.set_debug(True)
    loop.slow_callback_duration = float("inf")
    return loop


def eager():
    if not hasattr(asyncio, "eager_task_factory"):
        pytest.skip("eager tasks came with Python 3.12")
    loop = asyncio.new_event_loop()
    loop.set_task_factory(asyncio.eager_task_factory)
    return loop


def uvloop():
    return pytest.importorskip("uvloop").new_event_loop()


LOOPS = {factory.__name__: factory for factory in (debug, eager, uvloop)}


class HostLoop:
    def __init__(self, name):
        self._name = name

    def pytest_asyncio_loop_factories(self):
        return {self._name: LOOPS[self._name]}
