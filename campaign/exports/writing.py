"""Export a store to a file, in the format that the file's name ends in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ...common.spelling import nearest
from ...spectra import write_csv
from ..results.export import as_table
from ..store.reader import read_attributes
from .files import IsOurs, refuse_to_replace, replacing, size_in_words, starts_with
from .parts import PARTS, PREDICTED
from .source import Source, find_stage, read_source, stage_source

if TYPE_CHECKING:
    import xarray

FORMATS = {".csv": "CSV", ".tif": "TIFF", ".tiff": "TIFF"}
FORMATS |= dict.fromkeys([".nxs", ".nx", ".nxs5", ".h5", ".hdf5", ".hdf"], "NeXus")
HOLDS = {
    "NeXus": list(PARTS),
    "CSV": [part for part in PARTS if part != "frames"],
    "TIFF": ["maps", "cube", "frames"],
}
"""The parts that each format can hold. NeXus takes all by default, and the others their first."""


class Written(NamedTuple):
    """What an export wrote, in words, and what it was made from."""

    words: str
    source: Source


def format_of(file: Path, *, csv: bool = False) -> str:
    """The format that a file's name asks for. With `csv`, an ending that means none is CSV too."""
    ending = file.suffix.lower()
    if ending in (".xlsx", ".xls"):
        raise ValueError(f"Tables are CSV, which spreadsheets open: name it {file.stem}.csv.")
    if csv and FORMATS.get(ending, "CSV") != "CSV":
        raise ValueError(f"{file} is no name for a CSV. For {FORMATS[ending]}, leave out `--csv`.")
    if not csv and ending not in FORMATS:
        raise ValueError(
            f"The name {file} says no format. End it in .nxs or .h5 for NeXus, which holds "
            "everything, in .tif for images or in .csv for a table."
        )
    return FORMATS.get(ending, "CSV")


def parts_named_by(file: Path) -> list[str]:
    """The part that a CSV or a TIFF is named for, as in `regions.csv` or `grains-cube.tif`."""
    last = re.split(r"[-_. ]", file.stem.lower())[-1]
    return [last] if last in PARTS and format_of(file) != "NeXus" else []


@dataclass(frozen=True)
class Export:
    """What to write, and where."""

    store: Path
    file: Path
    format: str
    what: Sequence[str] = ()
    """The parts; by default the format's own choice."""
    signal: str | None = None
    """Which spectra or frames, in a format that holds one array."""
    points: int | None = None
    stage: int | None = None
    place: int | None = None

    def write(self) -> Written:
        """Write the file. Whatever is wrong with the request is said before any work is done."""
        parts = self._parts()
        if self.format == "NeXus":
            return self._nexus(parts)
        if parts == ["measurements"]:
            return self._table()
        return self._tiff(parts[0]) if self.format == "TIFF" else self._sheet(parts[0])

    def _parts(self) -> list[str]:
        held = HOLDS[self.format]
        for part in self.what:
            if part not in PARTS:
                raise ValueError(f"The results have no part called {part!r}{nearest(part, PARTS)}")
            if part not in held:
                others = " or ".join(name for name, own in HOLDS.items() if part in own)
                raise ValueError(f"A {self.format} file cannot hold {part}. Write {others}.")
        parts = list(self.what) or (held if self.format == "NeXus" else held[:1])
        if len(parts) > 1 and self.format != "NeXus":
            raise ValueError(
                f"A {self.format} file holds one part. For several, write NeXus (.nxs)."
            )
        if self.signal and (self.format == "NeXus" or parts[0] not in ("spectra", "frames")):
            raise ValueError("`--signal` chooses among the spectra or frames of a CSV or a TIFF.")
        if self.place and not self.stage:
            raise ValueError("`--place` chooses among the stores of a `--stage`. Give both.")
        return parts

    def _source(self, *, predicting: bool) -> Source:
        if self.stage is None:
            return read_source(self.store, predicting=predicting)
        campaign = read_source(self.store, predicting=False)
        stage = find_stage(campaign, self.stage, self.place)
        return stage_source(campaign, stage, predicting=predicting)

    def _refuse_to_replace(self, is_ours: IsOurs, file: Path | None = None) -> None:
        text = read_attributes(self.store).get("campaign_file", "")
        refuse_to_replace(file or self.file, is_ours, text)

    def _read(self, parts: list[str]) -> tuple[Source, "xarray.DataTree"]:
        """Refuses a part that was asked for by name, or as the only one, and is not there."""
        from .tree import results_tree

        source = self._source(predicting=bool(PREDICTED & set(parts)))
        tree = results_tree(source, parts, self.points)
        for part in self.what or parts[:1]:
            if part not in tree.children:
                why = "" if source.findings.modelled else " ".join(source.findings.caveats)
                if source.stage:
                    why = "A stage has what it measured and, around a place, its maps and cube."
                raise ValueError(
                    f"{self.store} has no {part}. {why or f'That takes {PARTS[part]}.'}"
                )
        return source, tree

    def _read_one(self, part: str) -> tuple[Source, "xarray.Dataset"]:
        source, tree = self._read([part])
        data = tree.children[part].to_dataset()
        if part not in ("spectra", "frames"):
            return source, data
        names = list(map(str, data.data_vars))
        if self.signal and self.signal not in names:
            raise ValueError(f"The {part} have no {self.signal!r}. Choose from {', '.join(names)}.")
        return source, data.drop_vars(set(names) - {self.signal or names[0]})

    def _table(self) -> Written:
        self._refuse_to_replace(starts_with("step,"))
        source = self._source(predicting=False)
        with replacing(self.file) as partial:
            write_csv(as_table(source.reader, source.findings), partial)
        return Written(f"{source.reader.count} rows to {self.file}", source)

    def _sheet(self, part: str) -> Written:
        from . import sheets

        source, data = self._read_one(part)
        self._refuse_to_replace(sheets.knows_its_own(data))
        with replacing(self.file, sheets.cells(data) * sheets.BYTES_PER_CELL) as partial:
            sheets.write_sheet(data, partial)
        return Written(self._words([part], data), source)

    def _nexus(self, parts: list[str]) -> Written:
        from . import nexus

        self._refuse_to_replace(nexus.is_ours)
        source, tree = self._read(parts)
        with replacing(self.file, tree.nbytes) as partial:
            nexus.write_nexus(tree, partial)
        return Written(self._words(list(tree.children)), source)

    def _tiff(self, part: str) -> Written:
        from . import tiff

        beside = self.file.with_stem(f"{self.file.stem}.mask")
        for file in (self.file, beside) if part == "cube" else (self.file,):
            self._refuse_to_replace(tiff.is_ours, file)
        source, data = self._read_one(part)
        if part != "frames":
            tiff.image_dims(data)
        with replacing(self.file, data.nbytes) as partial:
            if part == "frames":
                tiff.write_frames(next(iter(data.data_vars.values())), partial)
            elif part == "maps":
                tiff.write_maps(data, partial)
            else:
                tiff.write_cube(data, partial)
                with replacing(beside) as mask:
                    tiff.write_maps(data, mask, tiff.masks(data))
        also = f", and where it was measured to {beside}" if part == "cube" else ""
        return Written(self._words([part], data) + also, source)

    def _words(self, parts: list[str], data: "xarray.Dataset | None" = None) -> str:
        stages = len({part.split("_")[1] for part in parts if part not in PARTS})
        words = ["predicted cube" if part == "cube" else part for part in parts if part in PARTS]
        words += [f"{stages} follow-up stage{'s' * (stages > 1)}"] * bool(stages)
        named = " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
        if data is not None and parts[0] in ("spectra", "frames"):
            named += f" ({next(iter(data.data_vars))})"
        return f"the {named} to {self.file} ({size_in_words(self.file.stat().st_size)})"
