import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.agents.conftest import provider  # noqa: F401
from tests.docs.page import Page
from tests.postgres.fixtures import cluster, schema, url  # noqa: F401
from tests.support import ROOT


@pytest.fixture
def page(request, project):
    """The page that `@of` names. Each of its blocks must be run."""
    page = Page(ROOT / request.function.page, project)
    yield page
    assert not list(page.faults())


@pytest.fixture
def site(monkeypatch):
    """A web server on loopback. It keeps what it was sent in `.asked`, and always gives `.answer`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.asked.append((self.path, self.headers, body))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(server.answer.encode())

        do_POST = do_GET

        def log_message(self, *args):
            pass

    monkeypatch.setenv("no_proxy", "*")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.answer, server.url = [], "hello", f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()
