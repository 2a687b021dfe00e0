import numpy as np
import pytest

from casewatch.storage import seal, unseal


@pytest.mark.parametrize("rows", [0, 3, 5000])
@pytest.mark.parametrize("layout", ["u1", "<i8", ("<i4", 3), [("time", "<i8"), ("places", "<i4", (2,))]])
def test_arrays_come_back_as_they_were(rows, layout):
    array = np.zeros(rows, np.dtype(layout))
    array.reshape(-1).view(np.uint8)[:] = np.random.default_rng(0).integers(0, 256, array.nbytes)
    for stored in (array, array[::2]):
        found = unseal("test", 1, seal("test", 1, stored), np.ndarray)
        assert (found.dtype, found.shape, found.tobytes()) == (stored.dtype, stored.shape, stored.tobytes())
        assert found.flags.writeable and found.flags.c_contiguous
