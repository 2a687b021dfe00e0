"""How long `casewatch case` takes among a million verdicts, from its start to its end.

python -m benchmarks.lookup
"""

import os
import time
import uuid
from contextlib import ExitStack

from confluent_kafka.admin import AdminClient

from benchmarks.tables import print_table
from casewatch.kafka.topics import Topics
from casewatch.verdicts.records import encode_record
from tests.support.alerts import verdict
from tests.support.broker import Broker
from tests.support.daemon import Daemon, casewatch
from tests.support.topics import create_topic, send

VERDICTS = 1_000_000
TRACE = ["register claim", "check policy", "assess damage", "request documents", "approve", "pay", "close claim"]


def measured(bootstrap, partitions):
    name = f"lookup-{uuid.uuid4().hex[:8]}"
    topic, template = create_topic(bootstrap, f"{name}-events", partitions), encode_record(verdict("@", TRACE))
    with Daemon(bootstrap, name, topic) as daemon:
        daemon.wait_ready()
        records = ((f"case-{n}", template.replace(b"@", b"case-%d" % n)) for n in range(VERDICTS))
        send(bootstrap, f"{name}.cases", records, **{"partitioner": "murmur2_random", "compression.type": "lz4"})
        send(bootstrap, topic, [("open", {"case_id": "open", "activity": TRACE[0], "timestamp": time.time()})])
        daemon.wait_for(lambda: daemon.metric("open_cases"), "the open case")
        row = [partitions]
        for case, status in (("open", 0), (f"case-{VERDICTS - 1}", 0), ("case-0", 0), ("unknown", 1)):
            began, used = time.monotonic(), os.times()
            assert casewatch("case", case, "--bootstrap", bootstrap, "--name", name).returncode == status
            row.append(f"{time.monotonic() - began:.1f} s ({sum(os.times()[2:4]) - sum(used[2:4]):.1f} CPU-s)")
    admin = AdminClient({"bootstrap.servers": bootstrap})
    for deletion in admin.delete_topics([topic, *Topics.of(name)]).values():
        deletion.result()
    return row


if __name__ == "__main__":
    with ExitStack() as stack:
        address = os.environ.get("CASEWATCH_TEST_BOOTSTRAP") or stack.enter_context(Broker()).bootstrap
        names = ["Partitions", "Open", "Newest closed", "Oldest closed", "Unknown"]
        print_table(names, (measured(address, partitions) for partitions in (1, 6)))
