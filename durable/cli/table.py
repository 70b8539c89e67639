"""The commands. Each is `command` in the file of its name under `commands/`, which is imported on use."""


class Listing:  # no NamedTuple: `typing` would be imported twice, before and after the hash seed is fixed
    def __init__(self, summary: str, *, runs_workflows: bool = False) -> None:
        self.summary = summary
        self.runs_workflows = runs_workflows


COMMANDS = {
    "run": Listing("Run a workflow.", runs_workflows=True),
    "resume": Listing("Go on with a run, paying only for what changed.", runs_workflows=True),
    "ls": Listing("List the runs."),
    "show": Listing("Show a run, or one of its calls."),
    "logs": Listing("Print a run's log."),
    "inbox": Listing("List the open questions."),
    "approve": Listing("Approve what a run asks."),
    "reject": Listing("Reject what a run asks."),
    "answer": Listing("Answer a run's question."),
    "send": Listing("Send a run a message."),
    "start": Listing("Queue a run for the workers."),
    "worker": Listing("Take queued runs, recover interrupted ones, wake waiting ones.", runs_workflows=True),
    "pause": Listing("Stop a run until it is resumed."),
    "cancel": Listing("Cancel a run, and run its clean-up.", runs_workflows=True),
    "give": Listing("Give a stuck call its result by hand."),
    "fork": Listing("Start a new run from one call of another.", runs_workflows=True),
    "check": Listing("Check new code against the unfinished runs, or check a graph.", runs_workflows=True),
    "gc": Listing("Remove old finished runs."),
    "rm": Listing("Remove runs."),
    "verify": Listing("Check the journal, and say which runs are whole."),
    "export": Listing("Write runs as JSON Lines."),
    "import": Listing("Read runs that were exported."),
    "move": Listing("Move a SQLite journal into PostgreSQL."),
    "guide": Listing("Print the guide to writing workflows."),
    "draft": Listing("Have a model write a workflow."),
    "nodes": Listing("List the node types."),
    "graph": Listing("Print a graph or a run as Mermaid."),
    "ui": Listing("Serve the web console and the HTTP API."),
    "complete": Listing("Complete a suspended node."),
}
