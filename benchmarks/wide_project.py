"""Writes a project whose one activity reaches every file. Its script prints the seconds of the first call."""

from pathlib import Path

MODULE = '''
import json
import re
from dataclasses import dataclass, field

{imports}

LIMIT = {n} * 10
PATTERN = re.compile(r"item-{n}-(\\d+)")
DEFAULTS = {{"retries": 3, "name": "module {n}", "fields": ["id", "title"]}}


@dataclass
class Record:
    """A row of this module's table."""

    id: int
    title: str = ""
    tags: list[str] = field(default_factory=list)

    def summary(self, width: int = 40) -> str:
        text = f"{{self.id}}: {{self.title}} [{{', '.join(sorted(self.tags))}}]"
        return text if len(text) <= width else text[: width - 3] + "..."


def parse(lines: list[str]) -> list[Record]:
    records = []
    for number, line in enumerate(lines[:LIMIT]):
        if match := PATTERN.match(line):
            records.append(Record(int(match[1]), line.strip()))
        elif line.startswith("{{"):
            try:
                data = {{**DEFAULTS, **json.loads(line)}}
            except ValueError as error:
                raise RuntimeError(f"line {{number}}: {{error}}") from None
            records.append(Record(number, data["name"], [tag for tag in data["fields"] if tag]))
    return records


def unused(records: list[Record]) -> dict[str, int]:
    counts = {{}}
    for record in records:
        for tag in record.tags:
            counts[tag] = counts.get(tag, 0) + 1
    return dict(sorted(counts.items(), key=lambda pair: -pair[1]))


def handle(lines: list[str]) -> int:
    return len([record.summary() for record in parse(lines)]){calls}
'''
SCRIPT = """
import asyncio, time
from durable import Runtime, activity
from app import part_0

@activity
async def work() -> int:
    return part_0.handle(["{}"])

async def flow() -> int:
    return await work()

async def main() -> None:
    async with Runtime() as runtime:
        wall, processor = time.perf_counter(), time.process_time()
        await runtime.run(flow)
        print(time.perf_counter() - wall, time.process_time() - processor)

asyncio.run(main())
"""


def write_project(folder: Path, files: int) -> Path:
    (package := folder / "app").mkdir()
    (package / "__init__.py").touch()
    for n in range(files):
        below = [f"part_{child}" for child in range(4 * n + 1, min(4 * n + 5, files))]
        imports = "\n".join(f"from app import {name}" for name in below)
        calls = "".join(f" + {name}.handle(lines)" for name in below)
        (package / f"part_{n}.py").write_text(MODULE.format(n=n, imports=imports, calls=calls))
    (script := folder / "main.py").write_text(SCRIPT)
    return script
