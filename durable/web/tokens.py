"""Who may do what."""

from __future__ import annotations

import hmac
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import msgspec

from durable.replay.errors import UsageError

Access = Literal["read", "answer", "hooks", "write"]

SHORTEST = 16
VARIABLE = "DURABLE_UI_TOKEN"
_ALLOWS: dict[Access, tuple[Access, ...]] = {
    "read": ("read",),
    "answer": ("read", "answer"),
    "hooks": ("hooks",),
    "write": ("read", "answer", "hooks", "write"),
}


class Token(msgspec.Struct, frozen=True):
    name: str
    secret: str
    access: Access

    def __post_init__(self) -> None:
        secret = self.secret
        if len(secret) < SHORTEST or not (secret.isascii() and secret.isprintable()) or " " in secret:
            raise UsageError(
                f"the token of {self.name!r} must have at least {SHORTEST} ASCII characters, and no space"
            )

    def __repr__(self) -> str:
        return f"<token of {self.name!r}>"

    @property
    def allows(self) -> tuple[Access, ...]:
        return _ALLOWS[self.access]


class _Entry(msgspec.Struct, forbid_unknown_fields=True):
    token: str
    access: Access = "read"


def read_tokens(path: str) -> list[Token]:
    try:
        tables = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    tokens: dict[str, Token] = {}
    for name, table in tables.items():
        try:
            entry = msgspec.convert(table, _Entry)
        except msgspec.ValidationError as error:
            raise UsageError(f"{path}, [{name}]: {error}") from None
        if twin := tokens.get(entry.token):
            raise UsageError(f"{path}: {twin.name!r} and {name!r} have the same token")
        tokens[entry.token] = Token(name, entry.token, entry.access)
    if not tokens:
        raise UsageError(f'{path} has no token. Each is a table, as in [alice], with token = "..."')
    return list(tokens.values())


def holder_of(secret: str, tokens: Iterable[Token]) -> Token | None:
    given = secret.encode(errors="replace")
    return next((token for token in tokens if hmac.compare_digest(token.secret.encode(), given)), None)
