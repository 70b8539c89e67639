"""The simulator's checks can fail: with any one safeguard broken, it finds the fault that follows."""

import pytest

from durable.replay import attempt, calls, planning, rule
from sandbox import Strand, task, throttles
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


def once_never_questioned(patch):
    patch.setattr(attempt, "find_obstacle", lambda *_: None)
    patch.setattr(attempt.Attempt, "_doubt_about", lambda *_: None)


def failures_never_reopened(patch):
    patch.setattr(attempt.Attempt, "_downfall", lambda _: None)


@pytest.mark.parametrize(
    ("sabotage", "features", "kind"),
    [
        (key_without_the_previous_result, ["group"], "stale"),
        (claims_older_than_their_causes, ["event"], "stale"),
        (delivery_in_the_order_of_asking, ["group"], "replay"),
        (nothing_superseded, ["group"], "stale"),
        (throttles_as_causes, ["semaphore", "limit"], "needless"),
        (nobody_let_through_a_throttle, ["semaphore", "limit"], "needless"),
        (no_cause_without_a_wake_up, ["event", "queue", "gate"], "stale"),
        (no_sync_before_a_call, ["group"], "unsynced"),
        (once_never_questioned, ["once"], "once"),
        (failures_never_reopened, ["unhandled"], "stuck"),
    ],
    ids=lambda value: getattr(value, "__name__", None),
)
def test_a_broken_safeguard_is_caught(sabotage, features, kind, monkeypatch):
    def kinds(seed):
        return {found for found, _ in Story(seed, features=features).play()}

    with monkeypatch.context() as patch:
        sabotage(patch)
        seed = next((seed for seed in range(300) if kind in kinds(seed)), None)
    assert seed is not None
    assert not kinds(seed)
