"""Live anomaly monitoring for business processes. docs/library.md describes these names."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from casewatch.api import (
        Alert,
        CasewatchError,
        Deviation,
        InputError,
        Model,
        Monitor,
        Output,
        Settings,
        Verdict,
        configure,
        discover,
        read_model,
        score,
        to_json,
        write_model,
    )

__all__ = [
    "Alert",
    "CasewatchError",
    "Deviation",
    "InputError",
    "Model",
    "Monitor",
    "Output",
    "Settings",
    "Verdict",
    "configure",
    "discover",
    "read_model",
    "score",
    "to_json",
    "write_model",
]


def __getattr__(name: str) -> object:
    # On first use, so that the command line does not wait for NumPy and Numba.
    if name not in __all__:
        raise AttributeError(f"module 'casewatch' has no attribute {name!r}")
    from casewatch import api

    return getattr(api, name)
