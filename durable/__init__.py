"""Durable execution: a workflow is a plain async function, and its finished calls are never paid for twice."""

import os
from importlib import import_module
from importlib.util import find_spec

TYPE_CHECKING = False  # not typing's, which the command would import only to start itself anew


def _refuse_namesakes() -> None:
    """A user's own `journal.py` comes first on the path, and would fail deep inside our imports."""
    home = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))
    for name in "journal", "sandbox":
        found = (spec := find_spec(name)) and spec.origin
        if found and os.path.realpath(found) != os.path.join(home, name, "__init__.py"):
            theirs = os.path.dirname(found) if found.endswith("__init__.py") else found
            raise ImportError(
                f"{theirs} hides the package {name!r}, which durable needs. Rename it.", name=name
            )


_refuse_namesakes()

if TYPE_CHECKING:
    from durable.agents import AgentError as AgentError
    from durable.agents import Attachment as Attachment
    from durable.agents import Conversation as Conversation
    from durable.agents import MCPServer as MCPServer
    from durable.agents import agent as agent
    from durable.agents import refute as refute
    from durable.api.activity import Activity as Activity
    from durable.api.activity import activity as activity
    from durable.api.arguments import restart as restart
    from durable.api.compensation import saga as saga
    from durable.api.context import CurrentCall as CurrentCall
    from durable.api.context import PauseRun as PauseRun
    from durable.api.context import WorkerLost as WorkerLost
    from durable.api.context import current_call as current_call
    from durable.api.cron import TICK as TICK
    from durable.api.cron import Cron as Cron
    from durable.api.flow import first_success as first_success
    from durable.api.flow import parallel as parallel
    from durable.api.flow import pipeline as pipeline
    from durable.api.flow import race as race
    from durable.api.logger import log as log
    from durable.api.messages import receive as receive
    from durable.api.people import Approval as Approval
    from durable.api.people import Rejected as Rejected
    from durable.api.people import Vote as Vote
    from durable.api.people import approve as approve
    from durable.api.people import ask as ask
    from durable.api.retry import Retry as Retry
    from durable.api.scopes import phase as phase
    from durable.api.spawning import Child as Child
    from durable.api.spawning import spawn as spawn
    from durable.api.values import budget as budget
    from durable.api.values import current_run as current_run
    from durable.api.values import now as now
    from durable.api.values import patched as patched
    from durable.api.values import random as random
    from durable.api.values import uuid4 as uuid4
    from durable.api.workflow import workflow as workflow
    from durable.graphs import Graph as Graph
    from durable.nodes import Job as Job
    from durable.nodes import Node as Node
    from durable.nodes import NodeFailed as NodeFailed
    from durable.nodes import Suspend as Suspend
    from durable.nodes import complete as complete
    from durable.replay.errors import Deadlock as Deadlock
    from durable.replay.errors import RunCancelled as RunCancelled
    from durable.replay.errors import RunPaused as RunPaused
    from durable.replay.errors import UsageError as UsageError
    from durable.replay.questions import Question as Question
    from durable.runtime.handle import Handle as Handle
    from durable.runtime.plan import Plan as Plan
    from durable.runtime.plan import plan as plan
    from durable.runtime.runtime import Runtime as Runtime
    from durable.runtime.runtime import run as run
    from journal import JournalDamaged as JournalDamaged
    from journal import JournalError as JournalError
    from journal import RunBusy as RunBusy
    from journal.codec import ActivityError as ActivityError
    from journal.codec import UnstorableError as UnstorableError
    from journal.records import Limits as Limits
    from journal.records import Usage as Usage
    from sandbox import DeterminismError as DeterminismError
    from sandbox import unguarded as unguarded

# Each is imported on first use, for start-up time.
_HOMES = {
    "durable.agents": "AgentError Attachment Conversation MCPServer agent refute",
    "durable.api.activity": "Activity activity",
    "durable.api.context": "WorkerLost CurrentCall PauseRun current_call",
    "durable.api.flow": "first_success parallel pipeline race",
    "durable.api.logger": "log",
    "durable.api.retry": "Retry",
    "durable.api.scopes": "phase",
    "durable.api.values": "budget current_run now patched random uuid4",
    "durable.api.workflow": "workflow",
    "durable.replay.errors": "Deadlock RunCancelled RunPaused UsageError",
    "durable.runtime.handle": "Handle",
    "durable.runtime.plan": "Plan plan",
    "durable.runtime.runtime": "Runtime run",
    "durable.api.arguments": "restart",
    "durable.api.compensation": "saga",
    "durable.api.messages": "receive",
    "durable.api.people": "Approval Rejected Vote approve ask",
    "durable.api.spawning": "Child spawn",
    "durable.replay.questions": "Question",
    "durable.api.cron": "Cron TICK",
    "durable.nodes": "Job Node NodeFailed Suspend complete",
    "durable.graphs": "Graph",
    "journal": "JournalDamaged JournalError RunBusy",
    "journal.codec": "ActivityError UnstorableError",
    "journal.records": "Limits Usage",
    "sandbox": "DeterminismError unguarded",
}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names.split()}

if not TYPE_CHECKING:
    __all__ = sorted(_HOME_OF)

    def __getattr__(name: str) -> object:
        if name not in _HOME_OF:
            raise AttributeError(f"module 'durable' has no attribute {name!r}")
        from durable.replay import collector

        with collector.paused():
            value = globals()[name] = getattr(import_module(_HOME_OF[name]), name)
        return value

    def __dir__() -> list[str]:
        return __all__
