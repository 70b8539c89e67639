import json
import signal

import pytest

from tests.support import eventually

# As IPython's terminal does it: one loop, no handler, and the loop is used again afterwards.
SHELL = """
import asyncio, signal, durable

signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it

@durable.activity
async def step(name):
    with open("ran.txt", "a") as file:
        print(name, file=file)
    await asyncio.sleep(0 if name.endswith("later") else 60)

async def main(name):
    await step(name)
    await step(name + " later")

async def cell():
    await asyncio.gather(*(durable.run(main, name, id=name) for name in %r))

loop = asyncio.new_event_loop()
try:
    loop.run_until_complete(cell())
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.parametrize("names", ["a", "ab"])
def test_ctrl_c_pauses_the_run_on_a_loop_with_no_handler(project, names):
    shell = project.spawn(project.write("shell.py", SHELL % names))
    eventually(lambda: len(project.lines("ran.txt")) == len(names))
    shell.send_signal(signal.SIGINT)
    assert shell.communicate(timeout=60)[0] == "interrupted\n"
    assert [row["status"] for row in json.loads(project.durable("ls", "--json").stdout)] == ["paused"] * len(
        names
    )
