"""Watches topics' ids, partitions and end offsets from a thread, so that the main loop never waits for them."""

import logging
import threading
import time
from typing import NamedTuple

from confluent_kafka.admin import AdminClient

from casewatch.errors import CasewatchError
from casewatch.kafka.offsets import Description, describe, ends_of
from casewatch.kafka.topics import Topics, input_topics
from casewatch.settings import Settings

log = logging.getLogger(__name__)

_SECONDS_BETWEEN_LOOKS = 1.0
_SECONDS_BETWEEN_LISTINGS = 5.0  # a pattern needs the name of every topic in the cluster


class View(NamedTuple):
    inputs: dict[str, Description]  # those that exist
    state_id: str | None
    ends: dict[tuple[str, int], int] | None = None  # of the inputs; None while they cannot be seen
    committed_ends: dict[tuple[str, int], int] = {}  # noqa: RUF012 (never changed)
    seen_at: float = 0.0


class TopicWatch:
    def __init__(self, admin: AdminClient, settings: Settings) -> None:
        self._admin, self._settings, self._state = admin, settings, Topics.of(settings.name).state
        self._names, self._listed_at = input_topics(admin, settings), time.monotonic()
        self.view = self._describe()  # replaced whole
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="topic-watch", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _describe(self) -> View:
        found = describe(self._admin, [*self._names, self._state])
        state = found.pop(self._state, None)
        return View(found, state.id if state else None)

    def _look(self) -> None:
        if time.monotonic() - self._listed_at > _SECONDS_BETWEEN_LISTINGS:
            self._names, self._listed_at = input_topics(self._admin, self._settings), time.monotonic()
        view, now = self._describe(), time.monotonic()
        partitions = [(topic, at) for topic, found in view.inputs.items() for at in range(found.partitions)]
        ends, committed = (ends_of(self._admin, partitions, 2, committed) for committed in (False, True))
        self.view = View(view.inputs, view.state_id, ends, committed, now)

    def _watch(self) -> None:
        troubled = False
        while not self._closed.is_set():
            try:
                self._look()
                if troubled:
                    log.info("the input can be reached again")
                troubled = False
            except CasewatchError as error:
                if not troubled:
                    log.warning("%s; waiting", error)
                self.view, troubled = self.view._replace(ends=None), True
            self._admin.poll(0)  # or its errors pile up
            self._closed.wait(_SECONDS_BETWEEN_LOOKS)
