"""What a journal holds. Each method is one transaction."""

from dataclasses import dataclass, field

from journal import frames
from journal.errors import taken
from journal.store import FINISHED, Claimed, Posted, RunRow


@dataclass
class Listed:
    row: RunRow
    length: int = 0
    crashes: int = 0
    is_ready: bool = False
    inbox: list = field(default_factory=list)
    """Each letter packed, with its key."""

    def update(self, **changes):
        self.row = self.row._replace(**changes)

    @property
    def has_unread(self):
        return len(self.inbox) > self.row.letters_read


class Disk:
    def __init__(self):
        self.frames = {}
        self.runs = {}
        self.marks = {}
        self.quotas = {}
        self.alive = set()
        self.listeners = {}

    def is_taken(self, run, position):
        return position in self.frames.get(run, ())

    def write(self, appends):
        for append in appends:
            if self.is_taken(append.run, append.position):
                raise taken(append.run)
        for append in appends:
            run, row = append.run, append.row
            packed = frames.pack(run, append.position, append.records)
            self.frames.setdefault(run, {}).update((frame[0], frame) for frame in packed)
            if row:
                listed = self.runs.setdefault(run, Listed(row))
                listed.row, listed.length = row, append.position + len(append.records)
                listed.crashes *= not append.progressed
                self._judge_readiness(listed)
            for to, letter in append.letters:
                if to in self.runs:
                    self._deliver(self.runs[to], letter, None)

    def _judge_readiness(self, listed):
        row = listed.row
        is_wanted = row.status in ("queued", "interrupted") or (row.status == "waiting" and listed.has_unread)
        listed.is_ready = is_wanted and not row.owner

    def put(self, runs):
        self.write([append for run in runs for append in run.appends()])
        for run in runs:
            listed = self.runs[run.row.id]
            listed.inbox = [(frames.pack_letter(letter), key) for letter, key in run.inbox]
            self._judge_readiness(listed)

    def _frames_from(self, run, position):
        return [frame for at, frame in sorted(self.frames.get(run, {}).items()) if at >= position]

    def load(self, run, whole):
        listed = self.runs.get(run)
        length, base, read = (
            (listed.length, listed.row.base, listed.row.letters_read) if listed else (0, 0, 0)
        )
        base = 0 if whole else base
        return base, frames.unpack(run, self._frames_from(run, base), length, base), self.letters(run, read)

    def tail(self, run, position):
        return frames.unpack(run, self._frames_from(run, position), 0, position)

    def row(self, run):
        return self.runs[run].row if run in self.runs else None

    def list_runs(self, workflow, statuses, root, asking, updated_before, search, before, limit):
        found = (
            row
            for row in (listed.row for listed in self.runs.values())
            if workflow in (None, row.workflow)
            and (statuses is None or row.status in statuses)
            and root in (None, row.root or None)
            and (row.questions or not asking)
            and (updated_before is None or row.updated < updated_before)
            and (search is None or search.lower() in f"{row.id}\n{row.workflow}".lower())
            and (before is None or (row.updated, row.id) < before)
        )
        return sorted(found, key=lambda row: (row.updated, row.id), reverse=True)[:limit]

    def remove(self, rows):
        now = ((row, self.row(row.id)) for row in rows)
        gone = [old.id for old, new in now if new and (new.updated, new.owner) == (old.updated, old.owner)]
        for run in gone:
            del self.runs[run], self.frames[run]
        return gone

    def post(self, run, letter, key):
        listed = self.runs.get(run)
        if listed is None or listed.row.status in FINISHED or (key is not None and self.has_key(run, key)):
            return None
        return self._deliver(listed, letter, key)

    def _deliver(self, listed, letter, key):
        listed.inbox.append((frames.pack_letter(letter), key))
        listed.is_ready |= not listed.row.owner and listed.row.status == "waiting"
        return len(listed.inbox)

    def inbox(self, run, after=0):
        packed = enumerate(self.runs[run].inbox[after:] if run in self.runs else (), after + 1)
        return [Posted(frames.unpack_letter(run, number, data), key) for number, (data, key) in packed]

    def has_key(self, run, key):
        return any(posted.key == key for posted in self.inbox(run))

    def letters(self, run, after):
        return [posted.letter for posted in self.inbox(run, after)]

    def unread(self, owner):
        held = (listed for listed in self.runs.values() if listed.row.owner == owner)
        return [(listed.row.id, len(listed.inbox)) for listed in held if listed.has_unread]

    def claim(self, owner, workflows, queue, most, concurrency):
        queued = [listed for listed in self.runs.values() if listed.row.queue == queue]
        if concurrency is not None:
            most = max(0, min(most, concurrency - sum(bool(listed.row.owner) for listed in queued)))
        ready = (listed for listed in queued if listed.is_ready and listed.row.workflow in workflows)
        chosen = sorted(ready, key=lambda listed: (-listed.row.priority, listed.row.updated))[:most]
        for listed in chosen:
            listed.is_ready = False
            listed.update(due=None, owner=owner, status="running")
        return [Claimed(listed.row.id, listed.row.workflow, listed.crashes) for listed in chosen]

    def wake_due(self, now):
        timed = [listed for listed in self.runs.values() if listed.row.due is not None]
        woken = [listed for listed in timed if listed.row.due <= now]
        for listed in woken:
            listed.is_ready = True
            listed.update(due=None)
        return bool(woken), min((each.row.due for each in timed if each.row.due is not None), default=None)

    def recover(self):
        left = [each for each in self.runs.values() if each.row.owner and each.row.owner not in self.alive]
        for listed in left:
            listed.is_ready = True
            listed.crashes += listed.row.status == "running"
            listed.update(owner="", status="interrupted")
        return bool(left)

    def update_if_held(self, run, holder, changes):
        if run in self.runs and self.runs[run].row.owner == holder:
            self.runs[run].update(**changes)

    def raise_mark(self, name, value):
        self.marks[name] = max(value, self.marks.get(name, value))

    def quota(self, name):
        return self.quotas.get(name, (0, b""))

    def swap_quota(self, name, version, state):
        if is_latest := self.quota(name)[0] == version:
            self.quotas[name] = version + 1, state
        return is_latest
