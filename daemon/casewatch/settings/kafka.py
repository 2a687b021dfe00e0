"""The cluster, the topics and the metrics port."""

from casewatch.settings.base import Section


class KafkaSettings(Section):
    pass


class MetricsSettings(Section):
    pass
