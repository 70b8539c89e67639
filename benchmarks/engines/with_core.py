"""The floor for many runs: the look-up, the replay rule, the guard, the codec and the commits, and no runtime.

It cannot be stopped, sent a message, limited or retried, has no children, and it checks no argument.
"""

import asyncio
import sys
import time
from contextvars import copy_context

import common
from with_durable import chain

from durable.replay import collector
from durable.replay.attempt import Attempt
from durable.replay.calls import Call, Outcome
from durable.replay.controls import Controls
from durable.replay.history import History
from durable.replay.passes import Setting
from durable.runtime.rows import row_of
from durable.runtime.turns import outside_task
from journal import codec, open_store
from journal.commit import Appender, GroupCommit
from journal.records import AttemptStart, Launch, Log

STRICT = Controls(strict=True)


class Host:
    now = staticmethod(time.time)

    def __init__(self, commits: GroupCommit, id: str, history: History) -> None:
        self.loop, self.id, self.history = asyncio.get_running_loop(), id, history
        self.result = self.loop.create_future()
        self.appender = Appender(commits, id, history.records, self.committed)
        history.add(Launch("chain", f"{__file__}:chain", sys.path[0], {"size": codec.encode(3)}))
        history.add(AttemptStart(time.time(), "owner", True, 0))
        self.attempt = Attempt(Setting(id, history, lambda: chain(3), copy_context()), STRICT, self)
        outside_task(self.loop, self.begin)

    def begin(self) -> None:
        list(self.attempt.prepare())
        self.attempt.go_live()
        self.appender.row = row_of(self.id, self.history, time.time())
        self.appender.flush()

    def may_begin(self, call: Call) -> bool:
        return True

    def launch(self, call: Call) -> None:
        self.call = call

    def abandon(self, call: Call) -> None:
        raise NotImplementedError

    def show(self, line: Log) -> None:
        raise NotImplementedError

    def committed(self) -> None:
        if self.history.ending:
            self.result.set_result(self.value)
            del self.attempt, self.appender
        else:
            self.task = asyncio.Task(self.body(self.call))

    async def body(self, call: Call) -> None:
        result = await call.action.invoke(call)
        data = codec.encode(result)
        outside_task(self.loop, lambda: self.step(call, Outcome(data, codec.copy(result, data))))

    def step(self, call: Call, outcome: Outcome) -> None:
        self.attempt.finish(call, outcome)
        if self.attempt.current.ended:
            self.value = self.attempt.current.main.result()
            self.attempt.conclude("success", result=codec.encode(self.value))
            self.appender.row = row_of(self.id, self.history, time.time())
        self.appender.flush()


async def main(size: int) -> None:
    store = await open_store(None)
    commits = GroupCommit(store)

    async def run(number: int) -> object:
        loaded = await store.load(id := f"run-{number}")
        return await Host(commits, id, History(loaded.records)).result

    with collector.driving:
        await common.report(common.many(size, run))
    await store.close()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[2])))
