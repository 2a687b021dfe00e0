"""The parts of the kernel that decide conditions and count time."""

import numpy as np

from casewatch.arrays import Bools, Floats, Ints, Records
from casewatch.checks.declared import records as r
from casewatch.checks.declared.records import NEVER, Events, Program
from casewatch.events.fingerprints import NO_VALUE
from casewatch.kernels import lean_kernel, part, small, wide


@small
def _bits(value: float) -> int:
    return wide(np.float64(value).view(np.int64))


@small
def holds(program: Program, test: int, activation: Floats, target: Floats) -> bool:
    return test == r.HOLDS or _decide(program.tests, program.constants, wide(test), activation, target)


@part
def _decide(tests: Records, constants: Floats, at: int, activation: Floats, target: Floats) -> bool:
    while at >= 0:
        test = tests[at]
        operator, side = test["operator"], test["right_side"]
        left = activation[test["left"]] if test["left_side"] == r.ACTIVATION else target[test["left"]]
        low, high = wide(test["right"]), wide(test["stop"])
        while high - low > 1:  # the constant that could equal it
            middle = (low + high) >> 1
            low, high = (middle, high) if _bits(constants[middle]) <= _bits(left) else (low, middle)
        right = constants[low] if side == r.CONSTANT else activation[low] if side == r.ACTIVATION else target[low]
        if side != r.CONSTANT and (_bits(left) == r.UNKNOWN or _bits(right) == r.UNKNOWN):
            return bool(test["in_doubt"] == r.HOLDS)
        if _bits(left) == NO_VALUE or _bits(right) == NO_VALUE:
            true = False
        elif operator == r.EQUAL:
            true = _bits(left) == _bits(right)
        elif operator == r.UNEQUAL:
            true = _bits(left) != _bits(right)
        elif operator == r.LESS or operator == r.LESS_OR_EQUAL:
            true = left < right or (left == right and operator == r.LESS_OR_EQUAL)
        else:
            true = operator == r.PRESENT or left > right or (left == right and operator == r.GREATER_OR_EQUAL)
        at = wide(test["then"] if true else test["otherwise"])
    return at == r.HOLDS


@small
def _first_above(ascending: Ints, low: int, high: int, value: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        low, high = (low, middle) if ascending[middle] > value else (middle + 1, high)
    return low


@part
def _in_working_time(opens: Ints, closes: Ints, worked: Ints, first: int, last: int, time: int, span: int) -> int:
    shift = _first_above(closes, first, last, time)
    if shift == last:
        return time + span
    wanted = worked[shift] - (closes[shift] - max(time, opens[shift])) + span
    shift = _first_above(worked, shift, last, wanted - 1)
    return NEVER if shift == last else wide(closes[shift] - (worked[shift] - wanted))


@small
def time_after(program: Program, clause: int, time: int, span: int) -> int:
    """When `span` has passed since `time`, as the clause counts it."""
    first, last = wide(program.clauses[clause]["first_shift"]), wide(program.clauses[clause]["last_shift"])
    if span == NEVER or span == 0 or first == last:
        return NEVER if span == NEVER else time + span
    return _in_working_time(program.opens, program.closes, program.worked, first, last, time, span)


@lean_kernel
def activations(program: Program, clause: int, events: Events, named: Bools) -> None:
    """Narrows `named`, the events of the clause's activity, to those that meet its condition."""
    for event in range(len(named)):
        if named[event]:
            named[event] = holds(
                program, program.clauses[clause]["activation"], events.values[event], events.values[event]
            )
