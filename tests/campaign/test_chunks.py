"""Rows that are written straight to their files are what Zarr itself would have written."""

from contextlib import closing

import numpy as np
import pytest
import zarr

from labscout.campaign.store.chunks import is_plain
from labscout.campaign.store.writer import StoreWriter, create

ROWS = 70
KINDS = {
    "text": (str, {}, lambda rng: "µ=" * rng.integers(3)),
    "number": (float, {}, lambda rng: rng.choice([np.nan, rng.normal()])),
    "mark": ("uint8", {}, lambda rng: rng.integers(2)),
    "place": (float, {"axis": 2}, lambda rng: rng.normal(size=2)),
    "counts": ("int32", {"channel": 5}, lambda rng: rng.integers(1, 999, 5)),
    "corrected": ("float32", {"channel": 5}, lambda rng: rng.normal(size=5)),
    "flags": (bool, {"channel": 5}, lambda rng: rng.integers(2, size=5) | [1, 0, 0, 0, 0]),
}


@pytest.mark.parametrize("seed", range(2))
def test_rows_in_any_order_leave_the_same_files_as_zarr(tmp_path, seed):
    rng, ours, theirs = np.random.default_rng(seed), tmp_path / "ours", tmp_path / "theirs"
    create(ours), create(theirs)
    with closing(StoreWriter(ours)) as store, closing(StoreWriter(theirs)) as other:
        for writer in (store, other):
            for name, (dtype, across, _) in KINDS.items():
                writer.declare(name, dtype, across)
            writer.grow(ROWS)
        assert all(is_plain(store.arrays[name]) for name in KINDS)
        for step in rng.integers(60, ROWS, 15).tolist():
            row = {name: draw(rng) for name, (_, _, draw) in KINDS.items()}
            if step % 3:
                store.write(step, row)
            else:
                store.write(slice(step, step + 1), {name: [one] for name, one in row.items()})
            for name, value in row.items():
                zarr.open_array(theirs / name, mode="r+")[step] = value

    def files(store):
        return {file.relative_to(store): file.read_bytes() for file in store.glob("*/c.*")}

    assert len(files(ours)) > len(KINDS)
    assert files(ours) == files(theirs)
