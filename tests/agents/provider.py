"""A model provider on loopback. It speaks OpenAI's Chat Completions and Responses and Anthropic's Messages.

`python -m tests.agents.provider 0.05` prints its URL, and answers every request after that many seconds.
"""

import asyncio
import contextlib
import inspect
import itertools
import json
import sys
import threading
from dataclasses import dataclass, field

_ids = itertools.count(1)


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a tool's name and its arguments."""
    stop: str = "done"
    """Or "length", "refusal", "vanish" (the stream just ends) or "hang up" (the connection breaks)."""
    tokens: tuple | None = (10, 5)
    thinking: str = ""
    midway: object = None
    """Awaited between the two halves of the text."""
    finish: str | None = None
    """The server's own word for how the answer ended."""
    after: str = "end"
    """Or "hang up" or "hold": what follows the last event, in place of the last HTTP chunk."""
    running_usage: bool = False
    """Each chunk of a chat completion has the usage so far."""
    content_type: str = "text/event-stream"


@dataclass
class Page:
    """An answer from something that is no model."""

    body: str
    content_type: str = "text/html"


@dataclass
class Fail:
    status: int
    message: str = "something went wrong"
    code: str | None = None
    headers: dict = field(default_factory=dict)


def quota(asked):
    if asked.format == "anthropic":
        return Fail(400, "Your credit balance is too low to access the Anthropic API.")
    return Fail(429, "You exceeded your current quota, please check your plan.", "insufficient_quota")


def _text(content):
    if isinstance(content, list):
        return "".join(_text(part.get("text") or part.get("content")) for part in content)
    return content or ""


@dataclass
class Asked:
    format: str
    headers: dict
    body: dict
    at: float

    @property
    def said(self):
        """Pairs of role and text, the same in every format. A tool's result has the role "tool"."""
        pairs = []
        for message in self.body.get("messages") or self.body["input"]:
            content = message.get("content")
            if message.get("type") == "function_call_output":
                pairs.append(("tool", _text(message["output"])))
            elif isinstance(content, list) and content and content[0].get("type") == "tool_result":
                pairs += [
                    ("tool" if part["type"] == "tool_result" else "user", _text([part])) for part in content
                ]
            elif message.get("role") in ("user", "assistant", "tool"):
                pairs.append((message["role"], _text(content)))
        return pairs

    @property
    def prompt(self):
        return self.said[0][1]

    @property
    def last(self):
        return self.said[-1][1]

    @property
    def results(self):
        return [text for role, text in self.said if role == "tool"]

    @property
    def tools(self):
        tools = [tool.get("function", tool) for tool in self.body.get("tools", ())]
        return {tool["name"]: tool for tool in tools}


def echo(asked):
    return f"re: {asked.last}"


class Provider:
    """`script` takes an `Asked` and gives a `Say`, a `Fail`, a `Page`, text, or the data that a schema asks for."""

    def __init__(self, script=echo, latency=0.0, tls=None):
        self.script, self.latency, self._tls = script, latency, tls
        self.requests = []
        self.in_flight = self.most_in_flight = 0
        self._handlers = []  # asyncio holds tasks weakly, and one that never answers would be collected
        self._ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self):
        self._thread.start()
        self._ready.wait()
        return self

    def __exit__(self, *exc_info):
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join()

    @property
    def env(self):
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "made-up-openai-0123456789",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "made-up-anthropic-0123456789",
        }

    @property
    def prompts(self):
        return [asked.prompt for asked in self.requests]

    def answers(self, *answers):
        """These in turn, and then the last for ever."""
        queue = itertools.chain(answers, itertools.repeat(answers[-1]))
        self.script = lambda asked: next(queue)

    async def _serve(self):
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connection, "127.0.0.1", 0, backlog=1024, ssl=self._tls)
        self.url = f"{'https' if self._tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        self._ready.set()
        await self._closing.wait()
        server.close()

    async def _connection(self, reader, writer):
        self._handlers.append(asyncio.current_task())
        ends = asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError
        with contextlib.closing(writer), contextlib.suppress(*ends):
            while True:
                first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
                headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
                body = json.loads(await reader.readexactly(int(headers["content-length"])))
                format = (
                    "anthropic" if "/messages" in first else "responses" if "/responses" in first else "chat"
                )
                await self._answer(Asked(format, headers, body, self._loop.time()), writer)

    async def _answer(self, asked, writer):
        self.requests.append(asked)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            if inspect.isawaitable(answer := self.script(asked)):
                answer = await answer
            if not isinstance(answer, Fail):
                await asyncio.sleep(self.latency)
        finally:
            self.in_flight -= 1
        if isinstance(answer, Fail):
            return _send_json(writer, answer.status, _error(asked, answer), answer.headers)
        if isinstance(answer, Page):
            return _send(writer, 200, answer.body.encode(), {"content-type": answer.content_type})
        if not isinstance(answer, Say):
            text = answer if isinstance(answer, str) else json.dumps(answer)
            answer = Say(calls=[("final_result", text)]) if "final_result" in asked.tools else Say(text)
        whole, events = _FORMATS[asked.format](asked, answer)
        if not asked.body.get("stream"):
            return _send_json(writer, 200, whole, {})
        return await _stream(writer, events, answer)


def _send_json(writer, status, value, headers):
    _send(writer, status, json.dumps(value).encode(), headers)


def _send(writer, status, data, headers):
    headers = {"content-type": "application/json", "content-length": len(data), **headers}
    head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    writer.write(f"HTTP/1.1 {status} Status\r\n{head}\r\n".encode() + data)


_MIDWAY = object()


async def _stream(writer, events, say):
    head = f"HTTP/1.1 200 OK\r\ncontent-type: {say.content_type}\r\ntransfer-encoding: chunked\r\n\r\n"
    out = [head.encode()]
    for event in events:
        if event is not _MIDWAY:
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            data = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
            out.append(b"%x\r\n%s\r\n" % (len(data), data))
        elif say.stop == "vanish":
            break
        elif say.stop == "hang up":
            writer.write(b"".join(out))
            raise ConnectionError
        elif say.midway:
            writer.write(b"".join(out))
            out.clear()
            await say.midway()
    writer.write(b"".join([*out, b"0\r\n\r\n" if say.after == "end" else b""]))
    if say.after == "hang up":
        raise ConnectionError
    if say.after == "hold":
        await asyncio.Event().wait()


def _error(asked, fail):
    if asked.format != "anthropic":
        return {
            "error": {"message": fail.message, "type": fail.code or "error", "param": None, "code": fail.code}
        }
    kinds = {
        400: "invalid_request",
        401: "authentication",
        404: "not_found",
        429: "rate_limit",
        529: "overloaded",
    }
    return {
        "type": "error",
        "error": {"type": f"{kinds.get(fail.status, 'api')}_error", "message": fail.message},
    }


def _halves(text, event):
    middle = len(text) // 2
    return [event(text[:middle]), _MIDWAY, event(text[middle:])] if text else []


def _calls(say):
    return [
        (f"call_{next(_ids)}", name, args if isinstance(args, str) else json.dumps(args))
        for name, args in say.calls
    ]


def _chat(asked, say):
    head = {"id": f"chatcmpl-{next(_ids)}", "created": 1700000000, "model": asked.body["model"]}

    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {**head, "object": "chat.completion.chunk", "choices": [choice]}

    slot = "refusal" if say.stop == "refusal" else "content"
    finish = say.finish or ("length" if say.stop == "length" else "tool_calls" if say.calls else "stop")
    calls = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": args}}
        for id, name, args in _calls(say)
    ]
    events = [
        chunk({"role": "assistant", "content": ""}),
        *_halves(say.text, lambda text: chunk({slot: text})),
    ]
    events += [chunk({"tool_calls": [{"index": index, **call}]}) for index, call in enumerate(calls)]
    events.append(chunk({}, finish))
    usage = None
    if say.tokens:
        usage = {
            "prompt_tokens": say.tokens[0],
            "completion_tokens": say.tokens[1],
            "total_tokens": sum(say.tokens),
        }
        if say.running_usage:
            so_far = {**usage, "completion_tokens": 1, "total_tokens": say.tokens[0] + 1}
            events = [e if e is _MIDWAY else {**e, "usage": so_far} for e in events]
        events.append({**chunk({}), "choices": [], "usage": usage})
    message = {"role": "assistant", "content": None, slot: say.text, "tool_calls": calls or None}
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return {**head, "object": "chat.completion", "choices": [choice], "usage": usage}, [*events, "[DONE]"]


def _anthropic(asked, say):
    sent, received = say.tokens or (0, 0)
    stop = say.finish or {"length": "max_tokens", "refusal": "refusal"}.get(
        say.stop, "tool_use" if say.calls else "end_turn"
    )
    head = {"id": f"msg_{next(_ids)}", "type": "message", "role": "assistant", "model": asked.body["model"]}
    start = {**head, "content": [], "stop_reason": None, "usage": {"input_tokens": sent, "output_tokens": 1}}
    events, blocks = [{"type": "message_start", "message": start}], []

    def add(empty, whole, deltas):
        index = len(blocks)
        blocks.append({**empty, **whole})
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events.extend(
            d if d is _MIDWAY else {"type": "content_block_delta", "index": index, "delta": d} for d in deltas
        )
        events.append({"type": "content_block_stop", "index": index})

    if say.thinking:
        deltas = (
            {"type": "thinking_delta", "thinking": say.thinking},
            {"type": "signature_delta", "signature": "signed"},
        )
        add(
            {"type": "thinking", "thinking": "", "signature": ""},
            {"thinking": say.thinking, "signature": "signed"},
            deltas,
        )
    if say.text:
        add(
            {"type": "text", "text": ""},
            {"text": say.text},
            _halves(say.text, lambda text: {"type": "text_delta", "text": text}),
        )
    for id, name, args in _calls(say):
        whole = {} if asked.body.get("stream") else {"input": json.loads(args)}
        add(
            {"type": "tool_use", "id": id, "name": name, "input": {}},
            whole,
            [{"type": "input_json_delta", "partial_json": args}],
        )
    events.append(
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": received}}
    )
    usage = {"input_tokens": sent, "output_tokens": received}
    return {**head, "content": blocks, "stop_reason": stop, "usage": usage}, [
        *events,
        {"type": "message_stop"},
    ]


def _responses(asked, say):
    sent, received = say.tokens or (0, 0)
    head = {
        "id": f"resp_{next(_ids)}",
        "object": "response",
        "created_at": 1700000000,
        "model": asked.body["model"],
    }
    events, output = (
        [{"type": "response.created", "response": {**head, "status": "in_progress", "output": []}}],
        [],
    )

    def add(empty, whole, inner):
        place = {"output_index": len(output)}
        output.append({**empty, **whole, "status": "completed"})
        events.append(
            {"type": "response.output_item.added", **place, "item": {**empty, "status": "in_progress"}}
        )
        events.extend(
            e if e is _MIDWAY else {**e, **place, "item_id": empty["id"], "content_index": 0} for e in inner
        )
        events.append({"type": "response.output_item.done", **place, "item": output[-1]})

    if say.text:
        kind, slot = ("refusal", "refusal") if say.stop == "refusal" else ("output_text", "text")
        inner = _halves(
            say.text, lambda text: {"type": f"response.{kind}.delta", "delta": text, "logprobs": []}
        )
        inner.append({"type": f"response.{kind}.done", slot: say.text, "logprobs": []})
        content = [{"type": kind, slot: say.text, "annotations": []}]
        add(
            {"type": "message", "id": f"msg_{next(_ids)}", "role": "assistant", "content": []},
            {"content": content},
            inner,
        )
    for id, name, args in _calls(say):
        call = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": ""}
        add(call, {"arguments": args}, [{"type": "response.function_call_arguments.delta", "delta": args}])
    usage = {"input_tokens": sent, "output_tokens": received, "total_tokens": sent + received}
    whole = {**head, "status": "completed", "output": output, "usage": usage}
    if say.stop == "length":
        whole |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    if say.finish:
        whole |= {"status": "incomplete", "incomplete_details": {"reason": say.finish}}
    events.append({"type": f"response.{whole['status']}", "response": whole})
    return whole, [e if e is _MIDWAY else {**e, "sequence_number": number} for number, e in enumerate(events)]


_FORMATS = {"chat": _chat, "anthropic": _anthropic, "responses": _responses}

if __name__ == "__main__":
    with Provider(latency=float(sys.argv[1])) as provider:
        print(provider.url, flush=True)
        sys.stdin.read()
