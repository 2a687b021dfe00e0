"""What casewatch is timed against. Each runs as a process of its own, and prints its figures as JSON.

Quix Streams runs in another environment, so this file imports nothing of casewatch.
"""

import gc
import json
import sys
import tempfile
import time
import uuid


class Stopwatch:
    def __init__(self):
        self._cpu, self._wall = time.process_time(), time.perf_counter()

    def report(self, events):
        cpu, wall = time.process_time() - self._cpu, time.perf_counter() - self._wall
        print(json.dumps({"events": events, "cpu": cpu, "wall": wall}))


def _parsed_batches(bootstrap, topic, count):
    import orjson
    from confluent_kafka import Consumer

    properties = {"group.id": uuid.uuid4().hex, "auto.offset.reset": "earliest", "enable.auto.commit": False}
    consumer = Consumer({"bootstrap.servers": bootstrap, "fetch.queue.backoff.ms": 10, **properties})
    consumer.subscribe([topic])
    while count > 0:
        messages = consumer.consume(2000, 0.1)
        count -= len(messages)
        if messages:
            yield [orjson.loads(message.value()) for message in messages]
    consumer.close()


def read_only(bootstrap, topic, count):
    """The ceiling: consume and parse, nothing else."""
    gc.disable()
    watch = Stopwatch()
    watch.report(sum(map(len, _parsed_batches(bootstrap, topic, int(count)))))


def quix_append(bootstrap, topic, count):
    """Appends each event to its key's state, with Quix Streams' defaults."""
    from quixstreams import Application

    seen, watch = 0, None

    def append(event, state):
        nonlocal seen, watch
        watch = watch or Stopwatch()
        seen += 1
        state.set("trace", [*state.get("trace", []), event])
        if seen == int(count):
            application.stop()

    with tempfile.TemporaryDirectory() as folder:
        application = Application(
            bootstrap, consumer_group=uuid.uuid4().hex, auto_offset_reset="earliest", state_dir=folder, loglevel="ERROR"
        )
        application.dataframe(application.topic(topic)).update(append, stateful=True)
        application.run()
        watch.report(seen)


def _token_replayer(pnml):
    import logging

    import pm4py
    from pm4py.streaming.algo.conformance.tbr import algorithm

    logging.disable()  # it logs each deviation
    return algorithm.apply(*pm4py.read_pnml(pnml))


def pm4py_stream(bootstrap, topic, count, pnml):
    replayer, watch, seen = _token_replayer(pnml), Stopwatch(), 0
    for events in _parsed_batches(bootstrap, topic, int(count)):
        for event in events:
            replayer.receive({"case:concept:name": event["case_id"], "concept:name": event["activity"]})
        seen += len(events)
    watch.report(seen)


def _read_xes(log):
    """With the reader that pm4py comes with. It would switch to another that happens to be installed."""
    import pm4py

    return pm4py.read_xes(log, variant=pm4py.util.constants.DEFAULT_XES_PARSER)


def pm4py_replay(log, pnml):
    """The net is given, so discovery costs it nothing."""

    replayer, watch = _token_replayer(pnml), Stopwatch()
    frame = _read_xes(log).sort_values("time:timestamp", kind="stable")
    for case, activity in zip(frame["case:concept:name"], frame["concept:name"], strict=True):
        replayer.receive({"case:concept:name": case, "concept:name": activity})
    watch.report(len(frame))


def pm4py_score(log):
    import pm4py

    watch = Stopwatch()
    frame = _read_xes(log)
    net = pm4py.convert_to_petri_net(pm4py.discover_bpmn_split_miner(frame))
    pm4py.conformance_diagnostics_token_based_replay(frame, *net)
    watch.report(len(frame))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
