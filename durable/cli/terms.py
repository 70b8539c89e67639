"""The options of an attempt, and what they make of a request."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime

import click
import msgspec

from durable.api.typed import Typed
from durable.cli.arguments import pairs_in, read_input
from durable.cli.loading import nodes_option
from durable.cli.options import DEADLINE, JournalPlace, journal_option, together
from durable.replay.controls import EVERYTHING, Controls
from durable.replay.errors import UsageError
from journal.records import Launch, Limits

launch_options = together(
    click.argument("pairs", nargs=-1, metavar="[name=value]..."),
    click.option(
        "--input", metavar="FILE", help="A JSON object of arguments; - is stdin. A name=value wins."
    ),
    journal_option,
    nodes_option,
    click.option("--model", metavar="NAME", help="The default model of agent()."),
    click.option("--max-tokens", type=int, metavar="N", help="Pause before the run has spent more tokens."),
    click.option("--max-usd", type=float, metavar="X", help="Pause before the run has spent more dollars."),
    click.option(
        "--max-agents", type=int, metavar="N", help="Pause before more agent() calls. Default: 1000."
    ),
    click.option("--concurrency", type=int, metavar="N", help="Model requests at once. Default: 16."),
    click.option(
        "--deadline",
        type=DEADLINE,
        metavar="WHEN",
        help="Cancel the run after this long (90s, 15m, 2h, 30d), or at this ISO 8601 time.",
    ),
)
attempt_options = together(
    launch_options,
    click.option(
        "--keep",
        multiple=True,
        metavar="CALL",
        help="Reuse this name's, label's or id's successes whose arguments match, whatever else changed.",
    ),
    click.option("--keep-unchanged", is_flag=True, help="The same for all calls but fresh ones."),
    click.option(
        "--redo", multiple=True, metavar="CALL", help="Run this name's, label's or id's calls again."
    ),
    click.option("--retry-failed", is_flag=True, help="Run again the failures that the workflow handled."),
    click.option(
        "--result",
        "results",
        multiple=True,
        metavar="CALL=VALUE",
        help="Give an unfinished call's result, by id.",
    ),
    click.option(
        "-y", "--yes", is_flag=True, help="Ask nothing, and accept what the run would pause to confirm."
    ),
    click.option(
        "--dry-run", is_flag=True, help="Say what would be reused and what would run. Change nothing."
    ),
    click.option("--strict", is_flag=True, help="Block the run if its code has changed, as a worker would."),
    click.option("--no-wait", is_flag=True, help="Exit with 75 when the run can only wait."),
    click.option("--plain", is_flag=True, help="Log lines in place of the live tree."),
    click.option(
        "--json", "as_json", is_flag=True, help="Print the outcome and summary, or the plan, as JSON."
    ),
)


@dataclass
class Terms:
    journal: JournalPlace
    pairs: tuple[str, ...] = ()
    input: str | None = None
    model: str | None = None
    max_tokens: int | None = None
    max_usd: float | None = None
    max_agents: int | None = None
    concurrency: int | None = None
    deadline: float | datetime | None = None
    keep: tuple[str, ...] = ()
    keep_unchanged: bool = False
    redo: tuple[str, ...] = ()
    retry_failed: bool = False
    results: tuple[str, ...] = ()
    yes: bool = False
    dry_run: bool = False
    strict: bool = False
    no_wait: bool = False
    plain: bool = False
    as_json: bool = False

    def __post_init__(self) -> None:
        self.limits(None)  # a bad one is refused before anything is loaded

    def given(self) -> dict[str, object]:
        """The workflow's arguments, not yet checked."""
        return (read_input(self.input) if self.input is not None else {}) | pairs_in(self.pairs, "name=value")

    def controls(self) -> Controls:
        results: dict[int, Typed] = {}
        for call, value in pairs_in(self.results, "--result CALL=VALUE").items():
            if not call.isdecimal() or len(call) > 18:
                raise UsageError(f"--result takes a call's id, as `durable show` lists it, not {call!r}")
            results[int(call)] = value
        keep = frozenset([*self.keep, *[EVERYTHING] * self.keep_unchanged])
        return Controls(self.strict, keep, frozenset(self.redo), self.retry_failed, self.yes, results)

    def limits(self, known: Launch | None) -> Limits:
        """Each flag replaces its own limit alone."""
        flags = self.max_tokens, self.max_usd, self.max_agents, self.concurrency
        remembered = msgspec.structs.astuple(known.limits if known else Limits())
        try:
            return Limits(*(old if new is None else new for new, old in zip(flags, remembered, strict=True)))  # type: ignore[arg-type]
        except ValueError as error:
            raise UsageError(str(error)) from None
