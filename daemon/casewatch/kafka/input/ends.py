"""Watches the input topic's partitions and end offsets from a thread, so that the main loop never waits for them."""

import logging
import threading

from confluent_kafka.admin import AdminClient

from casewatch.errors import CasewatchError
from casewatch.kafka.clients import require_topic
from casewatch.kafka.topics import end_offsets

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 1.0


class InputEnds:
    def __init__(self, admin: AdminClient, topic: str) -> None:
        self.partitions = require_topic(admin, topic)
        self.ends: dict[int, int] | None = None  # None while they cannot be seen
        self._admin, self._topic = admin, topic
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="input-ends", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _watch(self) -> None:
        troubled = False
        while not self._closed.is_set():
            try:
                self.partitions = max(self.partitions, found := require_topic(self._admin, self._topic, 5))
                self.ends = end_offsets(self._admin, self._topic, range(found), patience=2)
                if troubled:
                    log.info("the input topic can be reached again")
                troubled = False
            except CasewatchError as error:
                if not troubled:
                    log.warning("%s; waiting", error)
                self.ends, troubled = None, True
            self._admin.poll(0)  # or its errors pile up
            self._closed.wait(_SECONDS_BETWEEN_LOOKS)
