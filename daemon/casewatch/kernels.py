"""The decorators that compile a loop over arrays with Numba, and what such loops may call.

With NUMBA_DISABLE_JIT=1 they stay Python, for a debugger.
"""

import functools
import logging
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import xxhash
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from casewatch.compiler import Cache, Compiler, compiled_once

# Inside a kernel, widens any integer. `int` keeps its width, and takes longer to compile.
wide = cast(Callable[[Any], int], np.int64)

Function = TypeVar("Function", bound=Callable[..., Any])

_CONFIG: Any = numba.config


def _cached(function: Function, **options: bool) -> Function:
    if _CONFIG.DISABLE_JIT:
        return np.errstate(all="ignore")(function)  # as in machine code, integers wrap in silence
    # Numba notices a change to a kernel's own file, but not to a callee or a constant in another. It names its
    # cache files after the function, so an upgrade cannot run old machine code if the name covers those too.
    function.__qualname__ += f"_{_digest_with_imports(function.__module__)}"
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, pipeline_class=Compiler, **options)(
        function
    )
    try:
        compiled._cache = Cache(function)
    except RuntimeError:  # neither the install nor the home can be written
        if folder := _private_folder():
            _CONFIG.CACHE_DIR = folder
            compiled._cache = Cache(function)
    return cast(Function, compiled)


@functools.cache
def _private_folder() -> str | None:
    """Whoever can write a cache can run code in this process, so it must be this user's alone."""
    try:
        folder = Path(tempfile.gettempdir(), f"casewatch-{os.getuid()}")
        folder.mkdir(0o700, exist_ok=True)
        found = folder.lstat()
        if found.st_uid == os.getuid() and not found.st_mode & 0o077 and os.access(folder, os.W_OK):
            return str(folder)
    except OSError:
        pass
    logging.getLogger(__name__).warning("no folder can hold compiled code, so each start is slow; set NUMBA_CACHE_DIR")
    return None


@functools.cache
def _digest_with_imports(module: str) -> str:
    path = Path(__file__).parent.joinpath(*module.split(".")[1:]).with_suffix(".py")
    if module.startswith("casewatch.settings") or not path.is_file():
        return ""
    source = path.read_bytes()
    imported = []
    for parent, names in re.findall(r"\nfrom (casewatch\S*) import (.*)", source.decode()):
        imported += [parent, *(f"{parent}.{name}" for name in re.findall(r"\w+", names))]
    return xxhash.xxh32_hexdigest(source + "".join(map(_digest_with_imports, imported)).encode())


def kernel(function: Function) -> Function:
    """Compile with Numba on first use, and keep the machine code on disk."""
    return _cached(function)


def inline(function: Function) -> Function:
    """Compile a small helper into each kernel that calls it, which spares reference counting on its arrays."""
    return cast(Function, numba.njit(inline="always", error_model="numpy")(function))


def lean_kernel(function: Function) -> Function:
    """A kernel that allocates nothing, and so can pass many arrays around without counting references to each."""
    return _cached(function, _nrt=False)


def part(function: Function, forceinline: bool = False) -> Function:
    """A piece of a lean kernel. Python cannot call it, which saves compiling a wrapper."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False, "forceinline": forceinline}
    compiled = numba.njit(error_model="numpy", **options)(function)
    return cast(Function, compiled if _CONFIG.DISABLE_JIT else compiled_once(compiled))


def small(function: Function) -> Function:
    """A `part` that LLVM copies into its callers, which spares passing arrays. It compiles faster than `inline`."""
    return part(function, forceinline=True)


def _prefetch(_typing: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        held = context.make_array(array)(context, builder, arguments[0])
        index = context.cast(builder, arguments[1], row, numba.intp)
        offset = builder.mul(index, builder.extract_value(held.strides, 0))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        for_reading, to_keep, as_data = map(cgutils.int32_t, (0, 3, 1))
        address = cgutils.pointer_add(builder, held.data, offset, cgutils.voidptr_t)
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, for_reading, to_keep, as_data])

    return numba.void(array, row), generate


# Inside a kernel, starts loading a row into the processor's cache. Any row number is harmless. A case's state has left
# the cache by its next event, and waiting for it takes longer than the work.
prefetch = cast(
    Callable[[Any, Any], None], (lambda _array, _row: None) if _CONFIG.DISABLE_JIT else intrinsic(_prefetch)
)
AHEAD = 8  # events between a prefetch and the use of its row
