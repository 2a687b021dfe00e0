"""Stored samples of each format version. `python -m tests.formats.samples FOLDER` writes those of the current code.

A released version's folder is never written again: it stands for what users have stored.
"""

import gzip
import sys
from pathlib import Path

import msgspec

from casewatch.cases.whole_log import traces_of
from casewatch.engine.partition import Engine
from casewatch.model.file import model_to_bytes
from casewatch.training.learning import train
from tests.support.cases import batch_of, settings_with
from tests.support.engines import case, in_order, traffic

SETTINGS = settings_with(rules="[{activity = 'approve', allow = {user = ['manager']}}]", cases__idle_timeout="1h")
OPEN = [("open", "order", 400, {"user": "clerk", "event_id": "first"})]
ALERTED = case("alerted", ("order", "check", "pay"), start=300, end=False)


def write(folder):
    model = train(traces_of(in_order(traffic(150, every=1500)), SETTINGS), SETTINGS)
    engine = Engine(SETTINGS)
    engine.adopt(model)
    engine.process(in_order(traffic(8), OPEN))
    snapshot = list(engine.snapshot())
    (alert,) = engine.process(batch_of(ALERTED)).alerts + engine.tick(200).alerts
    state = {"snapshot": snapshot, "block": engine.changes(), "alert": alert.id}
    folder.mkdir()
    (folder / "model.json.gz").write_bytes(gzip.compress(model_to_bytes(model), mtime=0))
    (folder / "state.msgpack.gz").write_bytes(gzip.compress(msgspec.msgpack.encode(state), mtime=0))


if __name__ == "__main__":
    write(Path(sys.argv[1]))
