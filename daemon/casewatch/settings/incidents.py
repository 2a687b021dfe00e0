"""Troubles that hit many cases."""

from typing import Annotated

from msgspec import Meta

from casewatch.settings.base import Count, Seconds, Section


class IncidentSettings(Section):
    enabled: Annotated[
        bool, Meta(description="Open incidents. Without them every case alerts, and whatever is common is learned.")
    ] = True
    alerting_cases: Annotated[
        Count, Meta(description="The cases of an incident that raise alerts of their own, over all partitions.")
    ] = 50
    accept_after: Annotated[
        Seconds, Meta(description="An incident that has lasted this long, in event time, becomes normal. 0 is never.")
    ] = Seconds(7 * 86400)
    accept_cases: Annotated[Count, Meta(description="It must also have had this many cases.")] = 300
