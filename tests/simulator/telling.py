"""A story as text."""

from msgspec.structs import asdict

_HIDDEN = "at", "content", "code", "code_parts", "file", "line", "parameters", "arguments", "hash_probe"


def told(features, log):
    """Each entry of the log is a text, or a position with the records that were written there."""
    lines = [f"features: {' '.join(features)}"]
    for entry in log:
        if isinstance(entry, str):
            lines.append(entry)
        else:
            lines += (f"    {at:4} {_brief(record)}" for at, record in enumerate(entry[1], entry[0]))
    return "\n".join(lines)


def flags(controls):
    given = {name: value for name, value in asdict(controls).items() if value and name != "reads_again"}
    return " ".join(f"{k}={sorted(v) if isinstance(v, frozenset) else v}" for k, v in given.items())


def _brief(record):
    values = ((name, getattr(record, name)) for name in record.__struct_fields__ if name not in _HIDDEN)
    shown = (f"{name}={str(value)[:70]}" for name, value in values if value)
    return " ".join([type(record).__name__, *shown])
