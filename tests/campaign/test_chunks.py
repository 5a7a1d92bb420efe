"""Reading a column straight from its chunks gives what Zarr gives."""

import tempfile
from pathlib import Path

import numpy as np
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from labscout.campaign.store.chunks import PLAIN, read_plain_rows


@settings(max_examples=25)
@given(st.sampled_from([1, 4]), st.sampled_from([(), (3,), (2, 2)]), st.slices(11))
def test_any_rows_of_any_shape_blank_ones_too(length, shape, wanted):
    serializer, checksum = PLAIN[0]
    with tempfile.TemporaryDirectory() as folder:
        array = zarr.open_group(folder).create_array(
            "column",
            shape=(11, *shape),
            chunks=(length, *shape),
            dtype=float,
            fill_value=np.nan,
            serializer=serializer,
            compressors=checksum,
        )
        array[:6] = np.random.default_rng(0).random((6, *shape))
        rows = slice(wanted.start, wanted.stop)
        read = read_plain_rows(Path(folder), array, range(11)[rows])
        np.testing.assert_array_equal(read, array[:][rows], strict=True)
