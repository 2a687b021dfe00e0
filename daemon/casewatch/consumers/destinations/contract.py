"""What the forwarder asks of a destination. tests/consumers/test_destinations.py holds each to it."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from casewatch.consumers.notices import News, Stories
from casewatch.consumers.receiver import Receiver, Rejected
from casewatch.verdicts.records import Alert


@dataclass(frozen=True, slots=True)
class Options:
    targets: Sequence[str]  # what its flag was given
    stop: threading.Event
    page: str  # the status page's address, for links
    headers: Mapping[str, str] = field(default_factory=dict)
    expire: float | None = None
    template: str | None = None
    pagerduty_url: str | None = None
    endings: bool = False  # the user asked by type for alerts that end others


class Destination(ABC):
    metavar: ClassVar[str] = "URL"
    help: ClassVar[str]
    resolves: ClassVar[bool] = False  # it needs the alerts that end others, whatever the filters say
    replicated: ClassVar[bool] = False  # it takes several targets

    def __init__(self, options: Options) -> None:
        self.options = options
        self.receivers: list[Receiver] = []
        self.route: tuple[str, ...] = ()  # what tells it from others at the same target
        self.remembers = True  # it must `recall`

    @abstractmethod
    def deliver(self, alert: Alert, content: bytes) -> bool:
        """Returns once the receiver has it, or False if it is no news. `content` is the record in the topic."""

    @abstractmethod
    def recall(self, alert: Alert, written: float) -> None:
        """One that was delivered by an earlier run, in order. `written` is its time in Kafka. It sends nothing."""

    @abstractmethod
    def forget(self) -> None:
        """Another forwarder may have the partitions now."""

    def keep_up(self) -> None:  # noqa: B027
        """Called several times a second."""

    def close(self) -> None:
        for receiver in self.receivers:
            receiver.close()


class ToPeople(Destination):
    """It speaks once of a case or an incident, however many alerts that has."""

    def __init__(self, options: Options, receiver: Receiver | None = None) -> None:
        super().__init__(options)
        self.receivers = [receiver or Receiver(options.targets[0], options.headers, options.stop)]
        self.forget()

    @abstractmethod
    def message(self, alert: Alert, news: News) -> bytes | None:
        """The body to post, if any."""

    def is_for_a_chat(self, news: News) -> bool:
        return news is News.FIRST or self.options.endings

    def deliver(self, alert: Alert, content: bytes) -> bool:
        news = self._stories.take(alert)
        if body := news and self.message(alert, news):
            try:
                self.receivers[0].post(body)
            except Rejected:
                self._stories.drop(alert)  # it may be skipped, and then the next alert is the first
                raise
        return bool(body)

    def recall(self, alert: Alert, written: float) -> None:
        self._stories.take(alert)

    def forget(self) -> None:
        self._stories = Stories()
