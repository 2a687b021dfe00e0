"""Where alerts can be forwarded. Another needs a subclass of `Destination`, and its line here."""

from casewatch.consumers.destinations.alertmanager import Alertmanager
from casewatch.consumers.destinations.chat import Slack, Teams
from casewatch.consumers.destinations.contract import Destination, Options
from casewatch.consumers.destinations.pagerduty import PagerDuty
from casewatch.consumers.destinations.webhook import Webhook

__all__ = ["DESTINATIONS", "Destination", "Options"]

# By the flag of `casewatch alerts` that picks it.
DESTINATIONS: dict[str, type[Destination]] = {
    "slack": Slack,
    "teams": Teams,
    "pagerduty": PagerDuty,
    "alertmanager": Alertmanager,
    "webhook": Webhook,
}
