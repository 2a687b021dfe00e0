import gzip
from pathlib import Path

import msgspec
import pytest

from casewatch.engine.partition import Engine
from casewatch.model.file import model_from_bytes
from tests.formats.samples import OPEN, SETTINGS
from tests.support.cases import batch_of
from tests.support.engines import STEPS, case


@pytest.mark.parametrize("version", ["v1"])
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
