"""Spares Numba work that our kernels do not need, when it compiles one and when it loads one from disk.

It leans on private methods of Numba, so try a new release of that with an empty NUMBA_CACHE_DIR.
"""

import fcntl
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from llvmlite import binding as llvm
from numba.core import caching, codegen, compiler, types
from numba.core.runtime import rtsys

_WRAPPER = "_ZN7cpython"  # how the name begins of the function that unpacks a call from Python
_LONGEST_WAIT, _PAUSE = 60.0, 0.05  # seconds. The other process may be frozen


class Cache(caching.FunctionCache):  # type: ignore[misc]
    """Processes that share a folder do not compile a kernel twice: one waits for the other's."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._claim = ExitStack()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import all that it can compile, and SciPy, though stored code needs only its allocator.
        rtsys.initialize(target_context)
        self._claim.close()  # of a compilation that failed or was interrupted
        with self._guard_against_spurious_io_errors():
            if found := self._load_overload(sig, target_context):
                return found
            with ExitStack() as claim:
                with suppress(OSError):
                    _lock(claim.enter_context(Path(f"{self._cache_file._index_path}.lock").open("w")))
                if not (found := self._load_overload(sig, target_context)):
                    self._claim = claim.pop_all()
                return found

    def save_overload(self, sig: Any, data: Any) -> None:
        with self._claim:
            super().save_overload(sig, data)


def _lock(file: Any) -> None:
    for _ in range(int(_LONGEST_WAIT / _PAUSE)):
        with suppress(BlockingIOError):
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(_PAUSE)


def compiled_once(dispatcher: Any) -> Any:
    """Numba would compile a function again for each constant that it is called with, and for each width of integer."""

    def plain(kind: Any) -> Any:
        if isinstance(kind, types.Integer) and getattr(kind, "signed", False):
            return types.int64
        return types.boolean if isinstance(kind, types.Boolean) else kind

    template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda kinds, named: template(tuple(map(plain, kinds)), named)
    return dispatcher


class Compiler(compiler.Compiler):  # type: ignore[misc]
    """While a kernel is compiled, it and its callees get a `_Library`. A program's own use of Numba is left alone."""

    def compile_extra(self, func: Any) -> Any:
        generator = self.state.targetctx.codegen()
        usual, generator._library_class = generator._library_class, _Library
        try:
            return super().compile_extra(func)
        finally:
            generator._library_class = usual


class _Library(codegen.JITCodeLibrary):  # type: ignore[misc]
    """Numba optimises a function with all its callees, and turns them into machine code, at every level of calls.

    Every caller gets its own copy, so only the machine code of a function that Python calls is ever run.
    """

    def _is_called_from_python(self) -> bool:
        return any(function.name.startswith(_WRAPPER) for function in self.get_defined_functions())

    def _optimize_functions(self, ll_module: Any) -> None:
        """Only what it takes to drop needless reference counting. The whole kernel is optimised afterwards."""
        ll_module.data_layout = self._codegen._data_layout
        passes = llvm.create_new_module_pass_manager()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(ll_module, self._codegen._pass_builder())

    def _optimize_final_module(self) -> None:
        if not self._is_called_from_python():
            return
        for function in self.get_defined_functions():
            if function.name.startswith(_WRAPPER):  # long, and without a loop
                function.add_function_attribute("noinline")
                function.add_function_attribute("optnone")
            elif function.linkage == llvm.Linkage.linkonce_odr and function.name.startswith("_ZN"):
                function.linkage = "internal"  # so that LLVM may drop the arguments that it does not use
        for variable in self._final_module.global_variables:
            if variable.linkage == llvm.Linkage.common:  # each callee's, which would import its module at every load
                variable.linkage = "linkonce_odr"  # dropped unless it is used
        super()._optimize_final_module()

    def _finalize_specific(self) -> None:
        if not self._is_called_from_python():
            self._finalized = True
            self._shared_module = self._get_module_for_linking().clone()
            for function in self.get_defined_functions():
                function.linkage = "available_externally"
        super()._finalize_specific()
