"""What the stores have in common in how they pass values to SQL."""

import msgspec


def as_json(value: object) -> str:
    """A list or a mapping goes to either database as one parameter."""
    return msgspec.json.encode(value).decode()
