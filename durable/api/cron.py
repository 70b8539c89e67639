"""`Cron`: when the workers start a workflow by themselves."""

from __future__ import annotations

import enum
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Any, Literal, get_args

from durable.api.waiting import seconds_in
from journal.store import DEFAULT_QUEUE

Missed = Literal["latest", "all", "skip"]
Overlap = Literal["wait", "skip", "allow"]

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * sun",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}
_GRACE = 60.0


class _Placeholder(enum.Enum):
    TICK = "TICK"


TICK: Any = _Placeholder.TICK
"""Among a schedule's arguments, it stands for the time of the tick."""


@dataclass(frozen=True)
class Cron:
    """Five fields as in a crontab, or six with seconds first. See `docs/schedules.md`."""

    expression: str
    _: KW_ONLY
    tz: str = "UTC"
    args: Sequence[Any] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    queue: str = DEFAULT_QUEUE
    priority: int = 0
    missed: Missed = "latest"
    overlap: Overlap = "wait"
    within: float | timedelta | None = None
    """A tick that is later than this starts no run."""

    def __post_init__(self) -> None:
        for name, kind in ("missed", Missed), ("overlap", Overlap):
            if (value := getattr(self, name)) not in get_args(kind):
                raise ValueError(f"{name} must be one of {', '.join(get_args(kind))}, not {value!r}")
        if not isinstance(self.args, list | tuple):
            raise TypeError(f"args must be a list or a tuple: args=[{self.args!r}]")
        if not isinstance(self.kwargs, Mapping):
            raise TypeError(f"kwargs must be a dict, not {self.kwargs!r}")
        if self.within is not None and not seconds_in("within", self.within):
            raise ValueError("within must be more than 0, since every tick is a little late")
        self._check_expression()

    def _check_expression(self) -> None:
        from cronsim import CronSimError

        example = 'It takes minute, hour, day of month, month and day of week, as in "0 9 * * mon-fri".'
        if not isinstance(self.expression, str):
            raise TypeError(f"a cron expression is a string, not {self.expression!r}. {example}")
        _ = self.zone  # it has an error of its own
        try:
            first = next(self.after(0), None)
        except (CronSimError, ValueError) as error:
            cause = str(error).lower() if isinstance(error, CronSimError) else "bad number"
            raise ValueError(f"{self.expression!r} is not a cron expression: {cause}. {example}") from None
        if first is None:
            raise ValueError(f"the cron expression {self.expression!r} matches no date")

    @property
    def zone(self) -> tzinfo:
        from zoneinfo import ZoneInfo

        try:
            return UTC if self.tz == "UTC" else ZoneInfo(self.tz)
        except (KeyError, ValueError, TypeError, OSError):
            raise ValueError(f"tz must name a time zone, such as 'Europe/Paris', not {self.tz!r}") from None

    @property
    def lateness(self) -> float | None:
        """The most seconds by which a run may start late."""
        if self.within is not None:
            return seconds_in("within", self.within)
        return _GRACE if self.missed == "skip" else None

    def after(self, time: float) -> Iterator[float]:
        """The later ticks, in order."""
        from cronsim import CronSim

        expression = _SHORTHANDS.get(self.expression.strip(), self.expression)
        for moment in CronSim(expression, datetime.fromtimestamp(time, self.zone)):
            # In an hour that comes twice, the library may name the first pass of it, which is behind us.
            if (tick := moment.timestamp()) > time:
                yield (time := tick)

    def latest(self, since: float, until: float) -> float | None:
        """The last tick between the two. It halves the gap, which may hold millions."""
        found = None
        while since < until:
            middle = since + (until - since) // 2
            if (tick := next(self.after(middle), None)) is not None and tick <= until:
                found = since = tick
            elif middle == since:
                break
            else:
                until = middle
        return found

    def arguments(self, tick: float) -> tuple[tuple[Any, ...], dict[str, Any]]:
        def filled(value: Any) -> Any:
            return datetime.fromtimestamp(tick, self.zone) if value is TICK else value

        return tuple(map(filled, self.args)), {name: filled(value) for name, value in self.kwargs.items()}
