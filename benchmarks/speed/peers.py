"""What casewatch is timed against. Each runs as a process of its own, and prints its figures as JSON.

Quix Streams runs in another environment, so this file imports nothing of casewatch.
"""

import gc
import json
import os
import signal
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


def _read(log):
    """XES with the reader that pm4py comes with. It would switch to another that happens to be installed."""
    import pandas as pd
    import pm4py

    if ".xes" in log:
        return pm4py.read_xes(log, variant=pm4py.util.constants.DEFAULT_XES_PARSER)
    return pm4py.format_dataframe(pd.read_csv(log), "case_id", "activity", "timestamp")


def pm4py_score(log, most_seconds):
    """Like the two below, and like the commands that they stand beside, it is timed with its imports."""

    def give_up(*_):
        watch.report(0)
        sys.stdout.flush()
        os._exit(0)

    watch = Stopwatch()
    signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, float(most_seconds) + 0.1)
    import pm4py

    frame = _read(log)
    pm4py.conformance_diagnostics_token_based_replay(frame, *pm4py.discover_petri_net_heuristics(frame))
    watch.report(len(frame))


def pm4py_discover(log):
    watch = Stopwatch()
    import pm4py

    pm4py.discover_petri_net_heuristics(frame := _read(log))
    watch.report(len(frame))


def pm4py_produce(log, bootstrap, topic):
    watch = Stopwatch()
    from confluent_kafka import Producer

    frame = _read(log).sort_values("time:timestamp", kind="stable")
    producer = Producer({"bootstrap.servers": bootstrap, "queue.buffering.max.messages": 0})
    messages = frame.to_json(orient="records", lines=True, date_format="iso").splitlines()
    for case, message in zip(frame["case:concept:name"], messages, strict=True):
        producer.produce(topic, message, str(case))
    producer.flush()
    watch.report(len(frame))


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
