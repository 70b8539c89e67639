from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from importlib.util import find_spec
from typing import TYPE_CHECKING
from urllib.parse import quote

import click

from durable.api.workflow import definition_of, is_workflow
from durable.cli.loading import Target, check_graph, graphs_in, import_source, is_graph_file, load, node_types
from durable.cli.options import JournalPlace, journal_option, name_option
from durable.cli.serving import workflows_in
from durable.cli.streams import put_text, reserve_stdout, say
from durable.cli.text import styled
from durable.replay.errors import UsageError
from durable.runtime.acts import person
from durable.runtime.request import check_id
from journal.extras import needs_extra

if TYPE_CHECKING:
    from durable.web.offers import Offer


@click.command("ui")
@click.argument("targets", nargs=-1, metavar="[FILE[:NAME]]...")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8765,
    metavar="N",
    help="Default: 8765. 0 takes a free one.",
)
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen. Default: 127.0.0.1.")
@click.option(
    "--allow-host",
    "hosts",
    multiple=True,
    metavar="NAME",
    help="Another host name that it is reached by. It can be repeated.",
)
@click.option(
    "--tokens", "tokens_file", metavar="FILE", help="Accept the tokens in this TOML file, and no other."
)
@click.option("--read-only", is_flag=True, help="The token in the link can change nothing.")
@click.option("--queue", metavar="NAME", help="Leave new runs on this queue, for the workers.")
@click.option(
    "--processes",
    type=click.IntRange(1),
    default=32,
    metavar="N",
    help="How many runs it may have going at once. Default: 32.",
)
@click.option(
    "--nodes", multiple=True, metavar="MODULE", help="A module or file with node types. It can be repeated."
)
@name_option
@journal_option
def command(
    targets: tuple[str, ...],
    port: int,
    host: str,
    hosts: tuple[str, ...],
    tokens_file: str | None,
    read_only: bool,
    queue: str | None,
    processes: int,
    nodes: tuple[str, ...],
    by: str | None,
    journal: JournalPlace,
) -> None:
    """Serve the web console and the HTTP API, and print the link to open.

    Only the workflows in the named files can be started, and only the named graph files edited.
    """
    if missing := [name for name in ("fastapi", "uvicorn", "yaml") if not find_spec(name)]:
        raise UsageError(needs_extra("the console", "web", f"no module named {missing[0]!r}"))
    from durable.web.console import Settings
    from durable.web.gate import LOOPBACK
    from durable.web.offers import Offers
    from durable.web.server import listen, serve
    from durable.web.tokens import VARIABLE, Token, read_tokens

    if tokens_file and (read_only or by):
        raise UsageError("--read-only and --as are for the token in the link, and --tokens makes none")
    if queue is not None:
        check_id(queue, "a queue's name")
    reserve_stdout()
    if tokens_file:
        tokens, fragment = read_tokens(tokens_file), ""
    else:
        secret = os.environ.get(VARIABLE) or secrets.token_urlsafe(24)
        tokens = [Token(person(by), secret, "read" if read_only else "write")]
        fragment = f"#token={quote(secret, safe='')}"
    offers = Offers(
        offer for target in dict.fromkeys(map(Target.parse, targets)) for offer in _offers(target)
    )
    is_everywhere = host in ("0.0.0.0", "::", "")
    names = hosts if is_everywhere else (*hosts, host)
    settings = Settings(journal.location, tokens, offers, node_types(nodes), nodes, names, queue, processes)
    with listen(host, port) as listener:
        name = next(iter(hosts), "localhost") if is_everywhere else host
        link = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}/{fragment}"

        def announce() -> None:
            if host not in LOOPBACK:
                say("This is plain HTTP beyond this machine. Put a proxy with TLS in front of it.")
            say(styled(f"Serving {journal}. Ctrl-C stops it. Open:"))
            put_text(link)

        serve(settings, listener, announce)


def _offers(target: Target) -> Iterator[Offer]:
    from durable.web.offers import Offer

    if is_graph_file(target.source):
        if os.path.exists(target.source):
            check_graph(target.source)  # for its import paths: the editor shows the problems
        else:
            say(styled(f"{target.source} does not exist. Saving it in the editor will create it."))
        yield Offer.of_graph(target.source)
        return
    members = vars(module := import_source(target.source))
    declared = [*(name for name, value in members.items() if is_workflow(value)), *graphs_in(module)]
    names = {definition_of(members[name]).name: name for name in declared}
    for definition in workflows_in(target):
        name = target.name or names.get(definition.name) or load(target)[1].name
        yield Offer(definition.name, str(Target(target.source, name)), definition.file, definition)
