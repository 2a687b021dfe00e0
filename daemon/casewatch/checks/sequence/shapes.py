"""How likely each size and distance of a fault is taken to be. These are round guesses, the same for every log."""

import numpy as np

BLOCK = 3  # the most steps that one fault skips, inserts, repeats or moves
DISTANCE = 7  # the most steps that it moves them past

# By the number of steps.
SIZES = np.array([0, 0.5, 0.35, 0.15, 0, 0, 0, 0])
INSERTED_SIZES = np.array([0, 0.9, 0.08, 0.02])
PASSED = np.array([0, 0.3, 0.3, 0.08, 0.08, 0.08, 0.08, 0.08])
LONG_GAP = 0.1  # a skip of any length

MOVES = (np.outer(SIZES, PASSED) + np.outer(PASSED, SIZES)) / 2  # by the sizes of two blocks that changed places

# By a case's length: a short case has room for few of the shapes, so each of those is likelier.
_SPANS = np.add.outer(np.arange(DISTANCE + 1), np.arange(DISTANCE + 1))
CROWDING = np.array([(events + 1) / max((MOVES * (events + 1 - _SPANS).clip(0)).sum(), 0.1) for events in range(40)])
