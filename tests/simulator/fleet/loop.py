"""A process's event loop. It has no I/O, and moves only when its cluster steps it."""

import asyncio
from collections import deque
from itertools import count


class Task(asyncio.Task):
    """Sets of tasks would otherwise be ordered by address, and a seed would not reproduce."""

    def __init__(self, coro, number, **options):
        self._number = number
        super().__init__(coro, **options)

    def __hash__(self):
        return self._number


class Loop(asyncio.AbstractEventLoop):
    def __init__(self, cluster, on_error, *, is_like_asyncio):
        self.ready = deque()
        if is_like_asyncio:
            self._ready = self.ready  # the runtime saves idle turns of a loop that has this
        self.call_exception_handler = on_error
        self._cluster = cluster
        self._numbers = count()

    def step(self):
        if not (handle := self.ready.popleft()).cancelled():
            asyncio._set_running_loop(self)
            try:
                handle._run()
            finally:
                asyncio._set_running_loop(None)

    def time(self):
        return self._cluster.now

    def call_soon(self, callback, *args, context=None):
        self.ready.append(handle := asyncio.Handle(callback, args, self, context))
        return handle

    call_soon_threadsafe = call_soon

    def call_later(self, delay, callback, *args, context=None):
        return self.call_at(self.time() + delay, callback, *args, context=context)

    def call_at(self, when, callback, *args, context=None):
        handle = asyncio.TimerHandle(when, callback, args, self, context)
        self._cluster.at(when, self.ready.append, handle)
        return handle

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coro, **options):
        return Task(coro, next(self._numbers), loop=self, **options)

    def _timer_handle_cancelled(self, handle):
        pass

    def get_debug(self):
        return False

    def get_task_factory(self):
        return None

    def is_running(self):
        return True

    def is_closed(self):
        return False
