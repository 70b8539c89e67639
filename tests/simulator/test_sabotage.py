"""The simulator's checks can fail: with any one safeguard broken, it finds the fault that follows."""

import sqlite3
from contextlib import closing
from functools import partial

import pytest

from durable.replay import attempt, calls, planning, rule
from durable.runtime import acts, children, connection, dispatcher, scribe
from journal import RunBusy, commit
from sandbox import Strand, task, throttles
from tests.journal import test_contract
from tests.runtime.kit import opened
from tests.simulator.fleet import entries
from tests.simulator.fleet.disk import Disk
from tests.simulator.fleet.story import FleetStory
from tests.simulator.story import Story


def key_without_the_previous_result(patch):
    patch.setattr(calls.Call, "wake", lambda call: call.future and call.future.set_result(None))


def claims_older_than_their_causes(patch):
    patch.setattr(Strand, "seen", property(lambda strand: -1, lambda strand, position: None))


def delivery_in_the_order_of_asking(patch):
    patch.setattr(rule, "heappush", list.append)
    patch.setattr(rule, "heappop", lambda hits: hits.pop(0))


def nothing_superseded(patch):
    patch.setattr(planning.Planned, "record", lambda *_: None)
    patch.setattr(attempt, "Supersede", lambda *_, real=attempt.Supersede, **__: real())


def throttles_as_causes(patch):
    patch.setattr(throttles.Throttles, "add", lambda *_: None)


def nobody_let_through_a_throttle(patch):
    patch.setattr(throttles.Throttles, "let_one_through", lambda _: False)


def no_cause_without_a_wake_up(patch):
    patch.setattr(task, "_pick_up", lambda primitive: None)


def no_sync_before_a_call(patch):
    patch.setattr(attempt.Attempt, "_launch", lambda this, call: this._host.launch(call))


def bodies_begun_before_their_commit(patch):
    def launch(host, call, real=dispatcher.Dispatcher.launch):
        call.needs = host.attempt.history.attempts[-1].position + 1
        real(host, call)

    patch.setattr(dispatcher.Dispatcher, "launch", launch)


def once_never_questioned(patch):
    patch.setattr(attempt, "find_obstacle", lambda *_: None)
    patch.setattr(attempt.Attempt, "_doubt_about", lambda *_: None)


def moved_once_never_questioned(patch):
    patch.setattr(children.Children, "question_once", _nothing)


def failures_never_reopened(patch):
    patch.setattr(attempt.Attempt, "_downfall", lambda _: None)


def an_edit_of_a_child_overlooked(patch):
    patch.setattr(entries, "child", lambda revision, real=entries.child: real(0))


async def _nothing(*_, **__):
    return None


def a_position_written_twice(patch):
    patch.setattr(Disk, "is_taken", lambda *_: False)


def a_refused_write_taken_for_done(patch):
    def done(appender, append, error, real=commit.Appender.done):
        real(appender, append, None if isinstance(error, RunBusy) else error)

    patch.setattr(commit.Appender, "done", done)


def no_check_of_the_lease_before_a_body(patch):
    patch.setattr(commit.Appender, "until_sure", _nothing)


def a_live_owner_overlooked(patch):
    patch.setattr(connection.Connection, "is_running_elsewhere", _nothing)


def a_result_given_out_before_its_commit(patch):
    when_on_disk = scribe.Scribe.when_on_disk

    def at_once(self, done):
        done.set_result(None)
        return when_on_disk(self, done)

    patch.setattr(scribe.Scribe, "when_on_disk", at_once)


def a_message_acknowledged_and_dropped(patch):
    patch.setattr(acts, "send", _nothing)


def replay(*features):
    return partial(Story, features=features)


def fleet(*features):
    return partial(FleetStory, features=features)


def a_once_call_moves(seed):
    """Few stories have that, so the search begins at one."""
    return FleetStory(256 + seed, features=("once", "child", "edit"))


@pytest.mark.parametrize(
    ("sabotage", "story", "kind"),
    [
        # The five parts of the replay rule.
        (key_without_the_previous_result, replay("group"), "stale"),
        (claims_older_than_their_causes, replay("event"), "stale"),
        (no_cause_without_a_wake_up, replay("event", "queue", "gate"), "stale"),
        (delivery_in_the_order_of_asking, replay("group"), "replay"),
        (nothing_superseded, replay("group"), "stale"),
        (throttles_as_causes, replay("semaphore", "limit"), "needless"),
        (nobody_let_through_a_throttle, replay("semaphore", "limit"), "needless"),
        # The sync.
        (no_sync_before_a_call, replay("group"), "unsynced"),
        (bodies_begun_before_their_commit, fleet("group"), "unsynced"),
        (a_result_given_out_before_its_commit, fleet("edit"), "lost"),
        (a_message_acknowledged_and_dropped, fleet("receive"), "stuck"),
        # The fencing.
        (a_position_written_twice, fleet("freeze"), "owner"),
        (a_refused_write_taken_for_done, fleet("freeze"), "owner"),
        (no_check_of_the_lease_before_a_body, fleet("freeze"), "owner"),
        (a_live_owner_overlooked, fleet("child", "unserved", "pause"), "owner"),
        # The rest.
        (an_edit_of_a_child_overlooked, fleet("child", "edit"), "stale"),
        (nothing_superseded, fleet("graph", "agent", "edit"), "blocked"),
        (once_never_questioned, replay("once"), "once"),
        (once_never_questioned, fleet("once", "agent", "child"), "once"),
        (moved_once_never_questioned, a_once_call_moves, "once"),
        (failures_never_reopened, replay("unhandled"), "stuck"),
    ],
    ids=lambda value: getattr(value, "func", value).__name__ if callable(value) else value,
)
def test_a_broken_safeguard_is_caught(sabotage, story, kind, monkeypatch):
    def kinds(seed):
        return {found for found, _ in story(seed).play()}

    with monkeypatch.context() as patch:
        sabotage(patch)
        seed = next((seed for seed in range(300) if kind in kinds(seed)), None)
    assert seed is not None
    assert not kinds(seed)


async def test_a_real_journal_without_its_key_fails_the_contract():
    async with opened("journal.db"):
        pass
    with closing(sqlite3.connect("journal.db")) as db:
        db.executescript(
            "CREATE TABLE t AS SELECT * FROM frames; DROP TABLE frames; ALTER TABLE t RENAME TO frames"
        )
    fences = test_contract.test_a_taken_position_fences_the_writer_and_nothing_of_its_commit_is_written
    async with opened("journal.db") as store:
        with pytest.raises(pytest.fail.Exception, match="DID NOT RAISE"):
            await fences(store, others=1)
