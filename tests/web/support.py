"""A real `durable ui` process, in a folder of its own."""

import shutil
from contextlib import contextmanager

import httpx

from tests.support import PATIENCE, ROOT, eventually

TOKENS = {
    "olga": ("write", "olga-0123456789abcdef"),
    "alice": ("answer", "alice-0123456789abcdef"),
    "viewer": ("read", "viewer-0123456789abcdef"),
    "shop": ("hooks", "shop-0123456789abcdef"),
}
PLUG_IN = ROOT / "examples/payments/src/durable_payments"

FLOWS = """
    import time
    from dataclasses import dataclass
    from pathlib import Path
    from typing import Literal

    from durable import activity, approve, ask, log, phase, workflow

    @dataclass
    class Parcel:
        size: Literal["small", "large"]
        copies: int
        urgent: bool

    @activity
    def shout(text: str) -> str:
        with open("shouted", "a") as file:
            print(text, file=file)
        log.info(text)
        return text.upper()

    @activity
    def hold(gate: str) -> str:
        while not Path(gate).exists():
            time.sleep(0.01)
        return "open"

    @workflow(name="echo")
    async def echo(text: str, number: int = 1):
        return [await shout(text), number]

    @workflow(name="numbered")
    async def numbered():
        for number in range(20):
            await shout.options(label=str(19 - number))(f"number {number}")

    @workflow(name="gated")
    async def gated(gate: str):
        with phase("Prepare"):
            await shout("ready")
        await hold(gate)
        return await shout("through")

    @workflow(name="release")
    async def release(assignee: str = "alice"):
        [vote] = (await approve("Ship it?", assignees=[assignee])).votes
        return f"{vote.by}: {vote.comment}"

    @workflow(name="twice")
    async def twice():
        await shout("asking")
        await approve("First?")
        await approve("Second?")

    @workflow(name="post")
    async def post():
        return await ask("Which parcel?", Parcel)
"""
DOUBLE = """\
# Doubles a number.
name: double
input: {properties: {n: {type: integer}}, required: [n]}
nodes:
  twice:  # the only step
    type: calculate
    config: {expression: input.n * 2}
"""


class Server:
    def __init__(self, project, *options):
        self.project = project
        project.write("flows.py", FLOWS)
        project.write("double.yaml", DOUBLE)
        shutil.copy(ROOT / "examples/payments/checkout.yaml", project.folder)
        tables = (
            f'[{name}]\ntoken = "{secret}"\naccess = "{access}"\n'
            for name, (access, secret) in TOKENS.items()
        )
        project.write("tokens.toml", "".join(tables))
        named = "flows.py", "double.yaml", "checkout.yaml", "fresh.yaml", f"--nodes={PLUG_IN}"
        self.process = project.spawn(
            "-m", "durable", "ui", *named, "--tokens=tokens.toml", "--port=0", *options
        )
        self.url = self.process.stdout.readline().strip()
        assert self.url, self.process.stderr.read()
        self.journal = project.folder / ".durable/journal.db"
        self.client = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False, verify=False)

    def request(self, method, path, who="olga", headers=(), **options):
        token = {"Authorization": f"Bearer {TOKENS[who][1]}"} if who else {}
        return self.client.request(method, f"/api{path}", headers=token | dict(headers), **options)

    def get(self, path, **params):
        response = self.request("GET", path, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    def post(self, path, body=None, who="olga", status=200, **options):
        response = self.request("POST", path, who, json=body, **options)
        assert response.status_code == status, response.text
        return response.json()

    def start(self, workflow, id, **input):
        self.post("/runs", {"workflow": workflow, "id": id, "input": input}, status=201)

    def until(self, id, status, attempts=None):
        def reached():
            run = self.get(f"/runs/{id}")
            return run["status"] == status and attempts in (None, len(run["attempts"])) and run

        return eventually(reached)

    @contextmanager
    def edited(self, old, new):
        flows = self.project.folder / "flows.py"
        original = flows.read_text()
        flows.write_text(original.replace(old, new))
        try:
            yield
        finally:
            flows.write_text(original)

    def stop(self):
        self.client.close()
        self.process.terminate()
        _, said = self.process.communicate(timeout=PATIENCE)
        assert self.process.returncode == 0 and "Traceback" not in said, said
