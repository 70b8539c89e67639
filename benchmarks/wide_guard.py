"""What the guard costs code that it does not forbid: `python wide_guard.py ROUNDS`.

Two processes do the same work in turns, one with the guard installed. It prints a title and both best times
for each kind of work. An activity and the host application are alike to the guard: neither is workflow code.
"""

import asyncio
import io
import json
import logging
import multiprocessing
import os
import random
import sqlite3
import sys
import time
import uuid
from collections.abc import Callable
from datetime import datetime
from multiprocessing.connection import Connection
from pathlib import Path


def files() -> None:
    for number in range(50):
        path = Path(f"{os.getpid()}-{number % 5}.json")
        path.write_text(json.dumps({"rows": [{"id": i, "name": f"row {i}"} for i in range(20)]}))
        assert path.exists() and json.loads(path.read_text())


def database() -> None:
    connection = sqlite3.connect(":memory:")
    connection.execute("create table events (id text primary key, at text, body text)")
    for number in range(200):
        event = str(uuid.uuid4()), datetime.now().isoformat(), json.dumps({"number": number})
        connection.execute("insert into events values (?, ?, ?)", event)
        json.loads(connection.execute("select body from events where id = ?", event[:1]).fetchone()[0])
    connection.close()


def server() -> None:
    log = logging.Logger("server")
    log.addHandler(logging.StreamHandler(io.StringIO()))

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async for line in reader:
            log.info("request %s", request := json.loads(line))
            writer.write(json.dumps({"echo": request}).encode() + b"\n")
        writer.close()

    async def ask() -> None:
        async with await asyncio.start_server(serve, "127.0.0.1", 0) as listener:
            reader, writer = await asyncio.open_connection(*listener.sockets[0].getsockname())
            for number in range(100):
                writer.write(json.dumps({"number": number}).encode() + b"\n")
                await reader.readline()
            writer.write_eof()
            await reader.read()
            writer.close()

    asyncio.run(ask())


def clock() -> None:
    for _ in range(20_000):
        time.time()


def dice() -> None:
    for _ in range(20_000):
        random.random()


def stat() -> None:
    for _ in range(2000):
        os.stat(".")


WORK: dict[str, Callable[[], None]] = {
    "JSON files": files,
    "SQLite rows with ids and times": database,
    "An asyncio server that logs": server,
    "A loop of nothing but time.time()": clock,
    "A loop of nothing but random.random()": dice,
    "A loop of nothing but os.stat()": stat,
}


def obey(pipe: Connection, is_guarded: bool) -> None:
    from sandbox import guard

    if is_guarded:
        guard.install()
    while title := pipe.recv():
        began = time.process_time()
        WORK[title]()
        pipe.send(time.process_time() - began)


def main(rounds: int) -> None:
    pipes = []
    for is_guarded in False, True:
        ours, theirs = multiprocessing.Pipe()
        multiprocessing.Process(target=obey, args=(theirs, is_guarded), daemon=True).start()
        pipes.append(ours)

    def timed(pipe: Connection, title: str) -> float:
        pipe.send(title)
        return pipe.recv()

    for title in WORK:
        turns = [[timed(pipe, title) for pipe in pipes] for _ in range(rounds)]
        print(title, *map(min, zip(*turns, strict=True)), sep="\t")


if __name__ == "__main__":
    main(int(sys.argv[1]))
