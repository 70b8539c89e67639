"""Keeping API keys out of the journal."""

from __future__ import annotations

import os
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote

_SECRET_SETTING = re.compile(
    r"(api|access|auth|bearer)[-_]?(key|token)|authorization|secret(?!ar)|password", re.I
)
_SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL|HEADERS", re.I)
_KEY_OR_LOGIN = re.compile(r"\bsk-[\w*-]{8,}|(?<=://)[^/\s@]+(?=@)")
_LOGIN = re.compile(r"://([^/\s:]*):?([^/\s]*)@")
_BASIC = re.compile(r"(?<=Basic )(?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2}")
_HOW_TO_SEND = frozenset(
    {"extra_headers", "timeout", "request_timeout", "first_event_timeout", "max_retries"}
)
_SHORTEST = 8
"""A shorter value is a placeholder, such as "none", and hiding it would garble the message."""


def public(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that are keyed and stored. A new API key must not make a run pay again."""
    shown: dict[str, Any] = masked({name: settings[name] for name in sorted(settings.keys() - _HOW_TO_SEND)})
    return shown


def is_secret(name: object, value: object) -> bool:
    if name == "headers":
        return True
    return isinstance(value, str | bytes) and _SECRET_SETTING.search(str(name)) is not None


def masked(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {name: "***" if is_secret(name, item) else masked(item) for name, item in value.items()}
    return [masked(item) for item in value] if isinstance(value, (list, tuple)) else value


def _secrets_in(value: object, hidden: bool = False) -> Iterator[str]:
    if isinstance(value, Mapping):
        for name, item in value.items():
            yield from _secrets_in(item, hidden or name == "extra_headers" or is_secret(name, item))
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _secrets_in(item, hidden)
    elif hidden and isinstance(value, str):
        yield value


def _logins_in(value: str) -> Iterator[str]:
    """A URL's login, in each form that a server may quote."""
    for user, password in _LOGIN.findall(value):
        login = unquote(f"{user}:{password}", errors="surrogateescape")
        yield from (password, unquote(password), b64encode(os.fsencode(login)).decode())
        if password:
            yield login


def _without_login(basic: re.Match[str]) -> str:
    """The word after "Basic" may also be just a word."""
    login = b64decode(basic[0] + "==").decode(errors="replace")
    return "***" if ":" in login and "\N{REPLACEMENT CHARACTER}" not in login else basic[0]


def scrub(text: str, settings: Mapping[str, Any]) -> str:
    """Servers and HTTP libraries quote the key that they reject."""
    values = [value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)]
    # By the word, for "Bearer KEY" and for a key with a stray line break.
    secrets = {word for value in (*values, *_secrets_in(settings)) for word in value.split()}
    secrets.update(login for value in os.environ.values() for login in _logins_in(value))
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, "***")
    return _KEY_OR_LOGIN.sub("***", _BASIC.sub(_without_login, text))
