"""The page. Its styles and scripts come in it, so that the next request is for data."""

import re
from base64 import b64encode
from hashlib import sha256
from pathlib import Path

from fastapi import FastAPI
from starlette.responses import HTMLResponse
from starlette.staticfiles import StaticFiles

from durable.web.gate import POLICY
from durable.web.joining import joined

STATIC = Path(__file__).with_name("static").resolve()

_NAMED = re.compile(r'<link rel="stylesheet" href="(.+?)">|<script (type="module" )?src="(.+?)"></script>')


def add_page(app: FastAPI) -> list[str]:
    """Gives the paths that a browser asks for to show it."""
    # The address of the other files changes when they do, so a browser may keep them for good.
    files = sorted(path for path in STATIC.rglob("*") if path.is_file())
    folder = f"static/{sha256(b''.join(map(Path.read_bytes, files))).hexdigest()[:12]}"
    index = _NAMED.sub(_inlined, _read("index.html")).replace('"./static/', f'"./{folder}/')
    policy = f"{POLICY}; script-src 'self' {_hashes(index, 'script')}; style-src {_hashes(index, 'style')}"
    body = index.encode()

    @app.get("/", include_in_schema=False)
    async def page() -> HTMLResponse:
        return HTMLResponse(body, headers={"Content-Security-Policy": policy})

    app.mount(f"/{folder}", StaticFiles(directory=STATIC))
    return ["/", f"/{folder}/icon.svg"]


def _read(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def _inlined(tag: re.Match[str]) -> str:
    sheet, is_module, script = tag.groups()
    if sheet:
        return f"<style>{_read(sheet)}</style>"
    return f"<script>{joined(STATIC / script) if is_module else _read(script)}</script>"


def _hashes(index: str, tag: str) -> str:
    """The policy allows these very texts, and nothing else that is inline."""
    texts = re.findall(f"<{tag}>(.*?)</{tag}>", index, re.DOTALL)
    return " ".join(f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'" for text in texts)
