"""Write maps, a cube or frames as a stack of images that ImageJ and Fiji open to scale."""

import math
from collections.abc import Hashable, Iterator, Sequence
from pathlib import Path

import numpy as np
import tifffile
import xarray

from .pieces import pieces, place_dims

SOFTWARE = "labscout"
MICRONS = {"pm": 1e-6, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6}
MICRONS |= dict.fromkeys(["um", "µm", "μm", "micron", "microns"], 1.0)
CLASSIC_BYTES = 4 * 10**9
"""A TIFF cannot point further. Past that, one header serves all images, as ImageJ has it."""
INSTEAD = "Write NeXus (.nxs) or CSV, which give each point's coordinates."


def is_ours(file: Path) -> bool:
    try:
        with tifffile.TiffFile(file) as old:
            return old.pages.first.software == SOFTWARE
    except (tifffile.TiffFileError, IndexError):
        return False


def image_dims(data: xarray.Dataset) -> list[Hashable]:
    """The dimensions of a map that have several values, x first. Refuses what no image can hold."""
    dims = place_dims(data)
    if any(dim not in data.coords for dim in dims):
        raise ValueError(f"A TIFF holds a grid, and this campaign's points lie on none. {INSTEAD}")
    varying = [dim for dim in reversed(dims) if data.sizes[dim] > 1]
    if len(varying) > 3:
        raise ValueError(f"A TIFF holds up to 3 inputs, and here {len(varying)} vary. {INSTEAD}")
    for dim in varying:
        if not is_even(data[dim].values):
            raise ValueError(
                f"A TIFF's pixels are all alike, but {dim} has no even step. {INSTEAD}"
            )
    return varying


def is_even(levels: np.ndarray) -> bool:
    """Whether numbers lie within a twentieth of a step of evenly spaced ones."""
    if levels.dtype.kind != "f":
        return False
    even, step = np.linspace(levels[0], levels[-1], len(levels), retstep=True)
    return bool(np.abs(levels - even).max() <= abs(step) / 20)


def _calibration(data: xarray.Dataset, dims: Sequence[Hashable]) -> tuple[list[float], dict]:
    """The pixels for each unit along x and y, and what else ImageJ is told. Lengths are microns."""
    resolution, said = [1.0, 1.0], {}
    for number, (letter, dim) in enumerate(zip("xyz", dims, strict=False)):
        units = data[dim].attrs.get("units", "")
        levels = data[dim].values * MICRONS.get(units, 1)
        step = float(levels[-1] - levels[0]) / (len(levels) - 1)
        if not 1e-9 < step < 1e9:
            raise ValueError(f"A TIFF cannot state a pixel size of {step:g} {units}. {INSTEAD}")
        escaped = "".join(c if " " <= c <= "~" else f"\\u{ord(c):04X}" for c in units)
        key = f"{letter}unit" if number else "unit"
        said[key] = "micron" if units in MICRONS else escaped or "unit"
        said[f"{letter}origin"] = 0.0 - float(levels[0]) / step
        if letter == "z":
            said["spacing"] = step
        else:
            resolution[number:] = [1 / step] * (2 - number)
    return resolution, said


def _info(data: xarray.Dataset, dims: Sequence[Hashable]) -> str:
    lines = [data.attrs["description"]]
    for direction, dim in zip(("Columns", "Rows", "Slices"), dims, strict=False):
        levels, units = data[dim].values, data[dim].attrs.get("units", "")
        lines.append(f"{direction}: {dim} from {levels[0]:g} to {levels[-1]:g} {units}".rstrip())
    return "\n".join(lines)


def _write_stack(
    data: xarray.Dataset, labels: list[str], blocks: Iterator[np.ndarray], file: Path
) -> None:
    """Write an image for each label, from blocks of (pixels, labels) that follow one another."""
    dims = image_dims(data)
    columns, rows, slices = [*(data.sizes[dim] for dim in dims), 1, 1, 1][:3]
    shape, (resolution, said) = (slices, len(labels), rows, columns), _calibration(data, dims)
    said |= {"axes": "ZCYX", "Labels": labels * slices, "Info": _info(data, dims)}
    if slices == 1:  # ImageJ shows a plain stack of any depth, but only a hundred colour channels.
        said["axes"], shape = "ZYX", shape[1:]
    with tifffile.TiffWriter(file, imagej=True, byteorder="<") as writer:
        placed = writer.write(
            shape=shape,
            dtype="<f4",
            photometric="minisblack",
            resolution=(resolution[0], resolution[1]),
            metadata=said,
            software=SOFTWARE,
            truncate=4 * math.prod(shape) > CLASSIC_BYTES,
            returnoffset=True,
        )
    assert placed is not None
    done, pixels = 0, rows * columns
    with file.open("rb+") as stack:
        for block in blocks:
            while len(block):
                depth, start = divmod(done, pixels)
                part, block = block[: pixels - start], block[pixels - start :]
                for number, values in enumerate(np.ascontiguousarray(part.T, "<f4")):
                    stack.seek(placed[0] + 4 * ((depth * len(labels) + number) * pixels + start))
                    stack.write(values)
                done += len(part)


def write_maps(data: xarray.Dataset, file: Path, names: Sequence[Hashable] = ()) -> None:
    """Write the named maps, by default all and then the masks, each labelled with its name."""
    names = names or [*data.data_vars, *masks(data)]
    blocks = (
        np.column_stack([piece[name].values.ravel() for name in names])
        for _, piece in pieces(data, place_dims(data))
    )
    _write_stack(data, [str(name) for name in names], blocks, file)


def masks(data: xarray.Dataset) -> list[Hashable]:
    """The coordinates that say where something was measured, and where the sample is."""
    return [name for name, one in data.coords.items() if one.dtype == bool]


def write_cube(data: xarray.Dataset, file: Path) -> None:
    """Write an image for each channel."""
    ((name, cube),) = data.data_vars.items()
    axis = next(one for one in cube.coords.values() if one.dims == cube.dims[-1:])
    labels = [f"predicted at {at:.8g} {axis.attrs.get('units', '')}".rstrip() for at in axis.values]
    blocks = (
        piece[name].values.reshape(-1, len(labels)) for _, piece in pieces(data, place_dims(data))
    )
    _write_stack(data, labels, blocks, file)


def write_frames(frames: xarray.DataArray, file: Path) -> None:
    """Write a page for each step, in the camera's own type."""
    tifffile.imwrite(
        file,
        (frames[step].values for step in range(len(frames))),
        shape=frames.shape,
        dtype=frames.dtype,
        photometric="minisblack",
        bigtiff=frames.nbytes > CLASSIC_BYTES,
        metadata={"kind": "measured", "pages": "one for each step, from 0"},
        software=SOFTWARE,
    )
