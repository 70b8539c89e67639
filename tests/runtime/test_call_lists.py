from random import Random

from durable.runtime.call_lists import Ids


def test_ids_keep_the_order_of_a_dict_through_removals_and_returns():
    random, ids, model = Random(0), Ids(), {}
    for _ in range(2000):
        id = random.randrange(20)
        if id in model:
            del ids[id], model[id]
        else:
            ids[id] = model[id] = None
        if random.random() < 0.05:
            assert (list(ids), list(reversed(ids)), len(ids)) == (
                list(model),
                list(reversed(model)),
                len(model),
            )
