import click

from durable.api.typed import Typed
from durable.cli.acting import act_on, confirmed
from durable.cli.options import TAKES_NEGATIVES, JournalPlace, journal_option, name_option, question_option
from durable.cli.waits import receipt
from durable.runtime import acts
from durable.runtime.connection import Connection


@click.command("answer", context_settings=TAKES_NEGATIVES)
@click.argument("id")
@click.argument("value")
@question_option
@name_option
@journal_option
def command(id: str, value: str, question: str | None, by: str | None, journal: JournalPlace) -> None:
    """Answer a run's question. VALUE is text or JSON, whichever the question expects."""
    name = acts.person(by)
    which = confirmed(journal, id, "Answer", question, name)

    async def act(connection: Connection) -> str:
        return receipt(await acts.answer(connection, id, Typed(value), which, name), "answer", name)

    act_on(journal, id, act)
