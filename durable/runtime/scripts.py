"""A run whose code reads what a script's start-up has set can go on only where that has been set."""

import shlex

from durable.api.fingerprint import start_up_of
from durable.api.workflow import Definition
from durable.replay.errors import UsageError
from journal.records import Launch

_NAMED = 5


def refuse_without_start_up(id: str, launch: Launch | None, workflow: Definition | None = None) -> None:
    """With `workflow`, this process's own start-up may stand in, if it sets the same globals."""
    if not (launch and launch.script):
        return
    own = workflow and start_up_of(workflow.signature.function)
    if missing := [name for name in launch.script.settings if not (own and name in own.settings)]:
        names = ", ".join(missing[:_NAMED]) + ", ..." * (len(missing) > _NAMED)
        raise UsageError(
            f"run {id!r} was started by the script {launch.script.file}, whose start-up sets {names}. "
            "This process has not run that start-up. Run the script again as before, with the same run id. "
            "In place of --keep, --redo and --yes, pass keep=[...], redo=[...] and yes=True to its durable.run(). "
            f"If the code no longer needs the start-up: durable resume {shlex.quote(id)} --without-start-up"
        )
