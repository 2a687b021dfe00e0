"""Which activities the process graph allows one, two, ... K steps after each activity, and how often each came."""

from dataclasses import dataclass

from casewatch.arrays import Bools, Codes, Flags, Floats, Ints


@dataclass(frozen=True, slots=True)
class Neighbourhoods:
    """Activities are codes of the model's vocabulary. Order i is at index i - 1."""

    sets: Codes  # [activity, order]: a row of `members`. Equal neighbourhoods share one
    members: Flags  # [row, byte]: a bit for each activity, the lowest first
    norms: Floats  # [activity, order]: the Euclidean norm of the neighbours' weights
    # A neighbour's weight is 1, unless the training cases had it.
    seen: Ints  # (activity * activities + neighbour) * K + order index, ascending
    counts: Codes
    starts: Bools  # the graph can start with the activity
    known: Bools  # the graph can fire it at all
    exact: bool  # false if the graph had too many states, so that its structure gave wider neighbourhoods
