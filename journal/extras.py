"""What every layer says when an optional dependency is missing."""


def needs_extra(purpose: str, extra: str, cause: object) -> str:
    return f'{purpose} needs `pip install "durable-journal[{extra}]"` ({cause})'
