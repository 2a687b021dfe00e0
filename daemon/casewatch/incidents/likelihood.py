"""The evidence that one case gives for a raised share against the usual one, in nats (Page's CUSUM sums these)."""

import math

from casewatch.kernels import inline

RAREST = 0.002  # a share that was never seen is taken for this
COMMON = 0.03  # a smaller share is left to the alerts of single cases
LONGEST_RUN = 14 * 86_400_000_000  # microseconds. A change that takes longer to show is left to drift alerts
RISE = 2.5  # the change in the odds that the test is tuned to. It finds any rise of over 1.6 times


def weights(usual: float, observed: float) -> tuple[float, float]:
    """Of a case that shows the trouble, and of one that does not.

    `observed` is the share during an incident, or 0. The starker a trouble was, the sooner its absence is believed.
    """
    if usual > 1 - COMMON:
        return 0.0, -1.0  # it has no room to rise
    usual = max(usual, RAREST)
    raised = max(RISE * usual / (1 + (RISE - 1) * usual), COMMON)
    raised = max(raised, math.sqrt(raised * observed))
    return math.log(raised / usual), math.log((1 - raised) / (1 - usual))


compiled_weights = inline(weights)
