"""A decorator for the few lines that run for every look-up."""

from typing import cast

import numba

from casewatch.arrays import Function


def small(function: Function) -> Function:
    """A `part` that LLVM copies into its callers. Unlike `inline`, Numba types it only once, which compiles faster."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "forceinline": True}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))
