"""Activities can be sent to other processes, as functions can."""

import pickle

from durable import activity, run


@activity
def double(n):
    return 2 * n


class Scale:
    def __init__(self, factor):
        self.factor = factor

    @activity
    def times(self, n):
        return self.factor * n


async def test_an_activity_is_pickled_with_its_options():
    copy = pickle.loads(pickle.dumps(double.options(label="x").options(timeout=5)))
    assert (copy._label, copy._body.timeout) == ("x", 5)
    assert await run(copy, 2) == 4
    assert pickle.loads(pickle.dumps(double)) is double


async def test_a_bound_activity_is_pickled_with_its_object():
    assert await pickle.loads(pickle.dumps(Scale(3).times.options(label="x")))(2) == 6
