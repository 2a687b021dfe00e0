import random

import numpy as np

from casewatch.cases.slots import Slots


def test_slots_behave_as_a_dictionary_through_growth_and_release():
    chance, slots, known = random.Random(0), Slots(), {}
    names = [f"{prefix}{n}" for n in range(400) for prefix in ("", "ü\0", "a long id that is not stored inline-")]
    for _ in range(300):
        batch = chance.choices(names, k=chance.randrange(60))
        found, new_ids, new_slots = slots.find(batch)
        assert new_ids == [name for name in dict.fromkeys(batch) if name not in known]
        known |= zip(new_ids, new_slots.tolist(), strict=True)
        assert found.tolist() == [known[name] for name in batch]
        assert slots.names(found) == batch
        leaving = chance.sample(sorted(known), min(chance.randrange(30), len(known)))
        slots.release(np.array([known.pop(name) for name in leaving], np.int32))
        assert slots.taken().tolist() == sorted(known.values())
    assert slots.used < len(names) * 0.7
