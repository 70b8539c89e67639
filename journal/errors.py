class JournalError(Exception):
    """The journal cannot be opened, read or written."""


class NoJournal(JournalError):
    """None has been made there yet."""


class JournalDamaged(JournalError):
    """A run's records are not as they were written."""

    def __init__(self, why: str, remedy: str = "") -> None:
        super().__init__(f"{why}. {remedy}" if remedy else why)
        self.why = why


class RunBusy(Exception):
    """Another attempt owns the run."""


def taken(run: str) -> RunBusy:
    return RunBusy(f"run {run!r} was taken by another attempt")


def too_new(journal: object, version: int, known: int) -> JournalError:
    return JournalError(
        f"{journal} has format {version}, from a newer version of durable; this one reads format {known}. "
        "Upgrade durable-journal."
    )


def damaged(journal: object, why: object) -> JournalDamaged:
    return JournalDamaged(
        f"the journal {journal} is damaged ({why})",
        "Restore it from a backup, or see what is left with `durable verify`.",
    )


def disk_full(journal: object) -> JournalError:
    return JournalError(
        f"the disk that holds {journal} is full. What was recorded is intact: make room, then resume."
    )
