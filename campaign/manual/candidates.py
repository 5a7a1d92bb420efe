"""A table of candidates: which columns are inputs, and which only name or remark on the rows."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from ...common.axis import Axis
from ...common.scales import Scale, series_scale
from ...spectra.files.tables import is_notes
from ..config.schema import CampaignSettings
from .tables import Table, match, resembles, same_name, text, with_labels

_COUNTS = "entry|row|run|exp|expt|experiment|sample|trial|test|record|index|idx|candidate|recipe|"
_COUNTS += "reaction|rxn|condition|well|vial|serial|name|label|code|s"
_NUMBER = "no|nr|num|number|#|id|index|name|code|label|order"
ROW_NAME = re.compile(rf"({_COUNTS}) ?({_NUMBER})?|{_NUMBER}|.+ id|unnamed 0")
"""The headings of columns that name rows, in lower case and with spaces for punctuation."""
FEWEST = 5
"""With fewer rows, values alone cannot show that a column numbers them."""


def read_candidates(
    settings: CampaignSettings, before: list[Axis]
) -> tuple[list[Axis], np.ndarray, dict[str, list[str]]]:
    """The inputs, the distinct candidates, and the text that stays with each, by column.

    `before` are a store's inputs so far. They stay inputs, and their categories keep their codes.
    """
    assert settings.candidates
    table = Table(settings.candidates)
    others = [n for n in table.names if not any(same_name(n, r) for r in settings.results)]
    names = [letter for name in settings.inputs for letter in table.letters(name)]
    names = names or _default_inputs(table, others, settings.results, before)
    inputs = _scaled(table, [_continued(table.input(name), before) for name in names], settings)
    for sequence, letters in table.sequences.items():
        if any(names[i : i + len(letters)] == letters for i in range(len(names))):
            inputs = [replace(a, sequence=sequence) if a.name in letters else a for a in inputs]
    points = table.points(inputs)
    _, first, same = np.unique(points, axis=0, return_index=True, return_inverse=True)
    taken = [*settings.results, *(axis.sequence or axis.name for axis in inputs)]
    remarks = {
        name: _joined(cells, first[same.ravel()])
        for name, cells in table.written.items()
        if not any(same_name(str(name), other) for other in taken)
        and (not settings.inputs or not _is_number(cells) or _names_rows(str(name), cells, points))
    }
    return inputs, points[np.sort(first)], {str(name): cells for name, cells in remarks.items()}


def _default_inputs(
    table: Table, names: list[str], results: list[str], before: list[Axis]
) -> list[str]:
    for result in results:
        alike = [name for name in names if resembles(result, name) and not is_notes(name)]
        if alike and not table.has(result):
            raise ValueError(
                f"{table.path} has no column {result!r}; did you mean {alike[0]!r}? If that is an "
                "input, list the inputs under `inputs`."
            )
    kept = {axis.name for axis in before}
    names = [name for name in names if name in kept or not is_notes(name)]
    if not names:
        raise ValueError(f"{table.path} has no column besides the results and notes.")
    for name in [name for name in names if name not in kept and table.frame[name].is_unique]:
        rest = [other for other in names if other != name]
        if rest and _names_rows(name, pd.Series(table.frame[name]), table.frame.loc[:, rest]):
            names = rest
    return names


def _names_rows(name: str, cells: pd.Series, rest: pd.DataFrame | np.ndarray) -> bool:
    """Whether a column only numbers or names the rows, beside the `rest` that describe them."""
    if not cells.is_unique or (described := len(pd.DataFrame(rest).drop_duplicates())) < 2:
        return False
    is_headed = bool(ROW_NAME.fullmatch(re.sub(r"[\s_.:-]+", " ", name.casefold()).strip()))
    if _is_number(cells):
        counts = cells.min() in (0, 1) and cells.max() - cells.min() == len(cells) - 1
        is_plain = counts and len(cells) >= FEWEST and 2 * described > len(cells)
        return bool((cells % 1 == 0).all() and (is_headed or is_plain))
    stems = cells.astype(str).str.extract(r"^(\D*)\d+$", expand=False)
    is_coded = bool(stems.notna().all()) and stems.nunique() == 1 and len(cells) >= FEWEST
    return (is_headed and is_coded) or ((is_headed or is_coded) and described == len(cells))


def _is_number(cells: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(cells)


def _continued(axis: Axis, before: list[Axis]) -> Axis:
    known = next((one.categories for one in before if one.name == axis.name), None)
    return with_labels(axis, [*known, *axis.categories]) if known and axis.categories else axis


def _scaled(table: Table, inputs: list[Axis], settings: CampaignSettings) -> list[Axis]:
    """The inputs, each on the scale that the file asks for or its values call for."""
    numeric = [axis.name for axis in inputs if not axis.categories]
    wishes: dict[str, Scale]
    if isinstance(settings.scale, dict):
        what = "`scale`: there is no input of numbers called"
        wishes = {match(name, numeric, what): wish for name, wish in settings.scale.items()}
    else:
        wishes = dict.fromkeys(numeric, settings.scale)

    def scaled(axis: Axis) -> Axis:
        scale, offset = series_scale(axis.name, table.points([axis]), wishes.get(axis.name))
        return replace(axis, scale=scale, offset=offset)

    return [axis if axis.categories else scaled(axis) for axis in inputs]


def _joined(cells: pd.Series, first: np.ndarray) -> list[str]:
    """Each candidate's cells as one text. `first` has the first row of each row's candidate."""
    texts: dict[int, dict[str, None]] = {}
    for row, cell in zip(first.tolist(), cells, strict=True):
        texts.setdefault(row, {})[text(cell)] = None
    return ["; ".join(filter(None, own)) for own in texts.values()]
