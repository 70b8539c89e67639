"""How a journal is named: by a path or a URL."""

import os
import re
from importlib import import_module

from journal.errors import JournalError
from journal.extras import needs_extra
from journal.store import DEFAULT_FOLDER

POSTGRES_SCHEMES = ("postgresql", "postgres")
# With a stray "@" or "#", there is no telling where a password ends.
_PLAIN_URL = r"(?P<scheme>[\w+.-]+://)(?:(?P<user>[^:@/?#]*)(?::[^@/?#]*)?@)?(?P<place>[^@?#]*)(?:\?(?P<query>[^@#]*))?"
_SECRET_OPTIONS = ("password", "sslpassword")


def locate(location: str | os.PathLike[str] | None) -> str:
    """The journal that is meant: the one given, else DURABLE_JOURNAL, else the default."""
    where = os.fspath(
        location or os.environ.get("DURABLE_JOURNAL") or os.path.join(DEFAULT_FOLDER, "journal.db")
    )
    return where.strip() if "://" in where else where


def anchored(location: str) -> str:
    """A name that holds in any working directory."""
    if "://" in location:
        return location
    if re.search(r"(^|/)postgres(ql)?:/|(^|\s)(password|dbname)=", location):
        raise JournalError("a PostgreSQL journal is named by a URL: postgresql://USER@HOST/DATABASE")
    try:
        return os.path.abspath(os.path.expanduser(location))
    except FileNotFoundError:
        raise JournalError(
            f"cannot find the journal {location}: the working folder has been deleted. Change to one that exists."
        ) from None


def is_postgres(location: str) -> bool:
    """Else it is a file. Raises JournalError for any other URL, or if the driver is missing."""
    scheme, is_url, _ = anchored(location).partition("://")  # the rest of a URL may hold a password
    if not is_url:
        return False
    if scheme not in POSTGRES_SCHEMES:
        raise JournalError(
            f"a journal is a file path or a postgresql:// URL; {scheme}:// URLs are not supported"
        )
    try:
        import_module("asyncpg")
    except ModuleNotFoundError as error:
        raise JournalError(needs_extra("a PostgreSQL journal", "postgres", error)) from None
    return True


def is_plain_url(url: str) -> bool:
    parts = re.fullmatch(_PLAIN_URL, url)
    return parts is not None and all("=" in option for option in _options(parts))


def shown(location: str) -> str:
    """Without any password. It still names the journal, given PGPASSWORD or ~/.pgpass."""
    if "://" not in location:
        return location
    if not (is_plain_url(location) and (parts := re.fullmatch(_PLAIN_URL, location))):
        return f"{location.partition('://')[0]}://..."
    user = f"{parts['user']}@" if parts["user"] else ""
    query = "&".join(
        each for each in _options(parts) if each.partition("=")[0].lower() not in _SECRET_OPTIONS
    )
    return f"{parts['scheme']}{user}{parts['place']}{'?' * bool(query)}{query}"


def _options(parts: re.Match[str]) -> list[str]:
    return parts["query"].split("&") if parts["query"] else []
