"""Whether the half-space trees' last window still describes the process that the model describes."""

from casewatch.arrays import Floats

_FEWEST_CASES = 20
_LEAST_MASS_RATIO = 0.5


def healthy(own_score: float, usual_scores: Floats) -> bool:
    """`usual_scores` are the trees' scores of the sample's usual cases, from the least isolated to the most.

    The trees are unhealthy if the window lies elsewhere: usual cases get under half the mass that the window's own
    cases get. They are also unhealthy if inverted: the most isolated tenth looks more normal than the central half.
    """
    cases = len(usual_scores)
    if cases < _FEWEST_CASES:
        return False
    central, isolated = usual_scores[: cases // 2], usual_scores[-(cases // 10) :]
    elsewhere = 1 - usual_scores.sum() / cases < _LEAST_MASS_RATIO * (1 - own_score)
    inverted = isolated.sum() / len(isolated) < central.sum() / len(central) - 1e-9
    return not (elsewhere or inverted)
