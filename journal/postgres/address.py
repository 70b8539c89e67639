"""A journal's URL: our own options, and the rest for the driver."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from journal.errors import JournalError
from journal.locations import is_plain_url, shown

_DEFAULTS = {"schema": "durable", "lease": "30", "patience": "60", "connect_timeout": "10"}
_LONGEST = 86_400


@dataclass(frozen=True)
class Address:
    dsn: str = field(repr=False)
    name: str
    """With no password."""
    schema: str
    lease: float
    """The seconds of silence after which an owner is taken for dead."""
    patience: float
    """The seconds for which a lost server is tried again."""
    connect_timeout: float

    @classmethod
    def parse(cls, url: str) -> Address:
        url = url.strip()
        if not is_plain_url(url):
            raise malformed()
        place, _, query = url.partition("?")
        ours, theirs = dict(_DEFAULTS), []
        for option in filter(None, query.split("&")):
            name, _, value = option.partition("=")
            if name in ours:
                ours[name] = unquote(value)
            else:
                theirs.append(option)
        if not re.fullmatch(r"(?!pg_)[a-z_][a-z0-9_]{0,62}", schema := ours.pop("schema")):
            raise JournalError(
                f"the journal's schema must be a name of small letters, digits and _, not {schema!r}"
            )
        seconds = {name: _seconds(name, text) for name, text in ours.items()}
        hosts = [place.rpartition("@")[2], *(option for option in theirs if option.startswith("host="))]
        # The driver takes the first host that answers, which after a failover is the one that cannot write.
        if (
            any("," in unquote(part) for part in hosts)
            and "target_session_attrs=" not in query
            and "PGTARGETSESSIONATTRS" not in os.environ
        ):
            theirs.append("target_session_attrs=read-write")
        return cls(f"{place}?{'&'.join(theirs)}", shown(url), schema, **seconds)


def malformed() -> JournalError:
    """It quotes nothing, since any part may belong to the password."""
    return JournalError(
        "the journal's URL is not of the form postgresql://USER:PASSWORD@HOST:PORT/DATABASE?OPTION=VALUE. "
        "Within a part, write @ / ? # & [ ] as %40 %2F %3F %23 %26 %5B %5D."
    )


def _seconds(name: str, text: str) -> float:
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", text) or not 0 < float(text) <= _LONGEST:
        raise JournalError(f"the journal's {name} must be seconds, above 0 and up to a day, not {text!r}")
    return float(text)
