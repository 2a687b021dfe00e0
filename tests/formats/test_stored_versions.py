import gzip
from pathlib import Path

import msgspec
import numpy as np
import pytest
from numpy.lib.recfunctions import append_fields, drop_fields

from casewatch.cases.stored import Patch
from casewatch.engine.block import unseal_block
from casewatch.engine.partition import Engine
from casewatch.model.file import model_from_bytes
from casewatch.storage import seal
from tests.formats.samples import OPEN, SETTINGS
from tests.support.cases import batch_of
from tests.support.engines import STEPS, case


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_what_a_release_stored_opens_whole_and_carries_on(version):
    folder = Path(__file__).with_name(version)
    model = model_from_bytes(gzip.decompress((folder / "model.json.gz").read_bytes()))
    state = msgspec.msgpack.decode(gzip.decompress((folder / "state.msgpack.gz").read_bytes()))
    engine = Engine.restore(SETTINGS, 1, state["snapshot"])
    engine.apply(state["block"])
    assert (engine.model_id, engine.open_cases, engine.dormant_cases) == (model.id, 2, 8)
    assert (model.cases, model.declared.rules[0].activity) == (150, "approve")
    engine.adopt(model)

    missing = case("alerted", STEPS[:3], start=270, end=False)[2:]
    outputs = [engine.process(batch_of([*OPEN, *missing, ("n0", "refund", 500)])), engine.finish()]
    assert outputs[0].duplicates == 1
    assert {(v.case_id, v.revision): v.trace for output in outputs for v in output.verdicts} == {
        ("open", 0): ["order"],
        ("alerted", 0): list(STEPS[:4]),
        ("n0", 1): [*STEPS, "refund"],
    }
    alerts = [alert for output in outputs for alert in output.alerts]
    assert [alert.data.clears for alert in alerts if alert.subject == "alerted"] == [state["alert"]]
    assert any("'refund'" in alert.data.summary for alert in alerts)


def test_a_block_opens_with_fields_arrays_and_sections_added_or_missing():
    engine = Engine(SETTINGS)
    engine.process(batch_of(OPEN))
    block = unseal_block(engine.changes())
    (patch,) = (patch for patch in block.cases[0].patches if patch.name == "cases")
    patch.content = append_fields(drop_fields(patch.content, ["rework", "heap_at"]), "newer", [7], usemask=False)
    block.cases[0].patches.append(Patch("newer", np.ones(3)))
    block.cases[0].lengths["newer"] = 3
    restored = Engine(SETTINGS)
    restored.apply(seal("state block", 2, {"cases": block.cases, "sections": {"newer": [1]}, "newer": 1}))
    assert restored.process(batch_of(OPEN)).duplicates == 1
    assert restored.finish().verdicts == engine.finish().verdicts != []
