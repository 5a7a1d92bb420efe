"""The table that `suggest` hands out, and that `tell` takes back filled in."""

from pathlib import Path

import numpy as np
import pandas as pd

from ...common.axis import describe, written, written_columns
from ..campaign import Campaign
from ..events import Suggestion
from ..suggestions import answers
from .exchange import SPECTRA_ONLY, Result, as_note, pending
from .tables import Table, same_name, text

DIGITS = 10
ASTRAY = 0.25
"""A row further than this share of an input from its suggestion has some other row's id."""


def suggestion_rows(campaign: Campaign, suggestions: dict[int, Suggestion]) -> pd.DataFrame:
    """Suggestions as a person would write them, each with its candidate's own name and notes."""
    plan, rows = campaign.plan, []
    for label, one in suggestions.items():
        remarks = plan.remarks_on(campaign.search.space.index(np.array(one.point)))
        rows.append([label, *written(plan.inputs, one.point, DIGITS).values(), *remarks.values()])
    heads = ["id", *written_columns(plan.inputs), *map(_heading, plan.remarks)]
    return pd.DataFrame(rows, columns=heads)


def _heading(remark: str) -> str:
    return f"candidate {remark}" if same_name(remark, "id") else remark


def worksheet(campaign: Campaign) -> pd.DataFrame:
    """The pending points, with an empty column for each result."""
    rows = suggestion_rows(campaign, pending(campaign))
    for axis in campaign.plan.inputs:
        if not axis.categories:
            rows[axis.name] = rows[axis.name].astype(float)
    return rows.assign(**dict.fromkeys(campaign.settings.outcomes, np.nan))


def read_worksheet(
    campaign: Campaign, path: Path, *, correct: bool = False
) -> tuple[list[Result], dict[int, tuple[str, ...]]]:
    """A filled-in table's new results and, by step, the notes on its rows that were told before.

    With `correct`, a row that has changed since it was told replaces what was told.
    """
    settings, reader, inputs = campaign.settings, campaign.stored(), campaign.plan.inputs
    if not settings.objectives:
        raise ValueError(SPECTRA_ONLY)
    suggested = answers(reader, campaign.log)
    table = Table(path, like=settings.candidates)
    points = table.points(inputs)
    names = [name for name in settings.results if name in settings.outcomes or table.has(name)]
    values = np.column_stack([table.numbers(name) for name in names])
    stored = np.column_stack([reader.column("target"), *map(reader.column, names)])
    labels = _labels(campaign, table, points)
    used = ["id", *names, *written_columns(inputs), *(axis.name for axis in inputs)]
    used += [_heading(name) for name in campaign.plan.remarks if same_name(name, "id")]
    extra = [str(n) for n in table.written if not any(same_name(str(n), one) for one in used)]
    results, later_notes, seen = [], {}, set()
    for number in np.flatnonzero(~np.isnan(values).all(axis=1)).tolist():
        point, row, label, step = points[number], values[number], labels[number], None
        notes = as_note({name: text(table.written[name].iloc[number]) for name in extra})
        if label is not None:
            if label in seen or label not in suggested:
                raise ValueError(
                    f"{path}: id {label:g} is there twice, or was not suggested. "
                    "Clear the id of a replicate, or of a point of your own."
                )
            seen.add(label)
            label = int(label)
            suggestion, step = suggested[label]
            point = np.where(np.isclose(point, suggestion.point, 1e-9, 0), suggestion.point, point)
            if step is not None and np.allclose([*point, *row], stored[step], 1e-9, 0, True):
                later_notes[step] = notes
                continue
            _refuse_astray(campaign, path, label, point, [one for one, _ in suggested.values()])
            if step is not None and not correct:
                raise ValueError(
                    f"{path}: id {label} was told before, with other numbers. To replace those, "
                    "add --correct. For a replicate, clear the row's id."
                )
        told = dict(zip(names, row.tolist(), strict=True))
        results.append(Result(point, told, suggestion=label, notes=notes, replaces=step))
    return results, later_notes


def _labels(campaign: Campaign, table: Table, points: np.ndarray) -> list[float | None]:
    """Each row's suggestion. A copy of the candidates' table has their own ids, and so none."""
    if not table.has("id"):
        return [None] * len(points)
    own = next((name for name in campaign.plan.remarks if same_name(name, "id")), None)
    if own and not table.has(_heading(own)):
        space = campaign.search.space
        ids = (campaign.plan.remarks_on(space.index(space.intended(p)))[own] for p in points)
        if all(
            text(cell) in known.split("; ")
            for cell, known in zip(table.column("id"), ids, strict=True)
        ):
            return [None] * len(points)
    return [None if np.isnan(label) else label for label in table.numbers("id").tolist()]


def _refuse_astray(
    campaign: Campaign, path: Path, label: int, point: np.ndarray, suggested: list[Suggestion]
) -> None:
    """Refuse settings that are no attempt at their suggestion, as after sorting one column."""
    space, planned = campaign.search.space, np.array(suggested[label - 1].point)
    if space.same(point, planned):
        return
    near = np.abs(space.shares(point) - space.shares(planned)) <= ASTRAY
    numeric = np.array([not axis.categories for axis in campaign.plan.inputs])
    near |= numeric & (np.abs(point - planned) <= ASTRAY / 2 * np.abs(planned))
    if not near.all() or space.same(np.array([one.point for one in suggested]), point).any():
        inputs = campaign.plan.inputs
        raise ValueError(
            f"{path}: id {label} was suggested at {describe(inputs, planned)}, but its row has "
            f"{describe(inputs, point)}. Put the ids back with their rows, or clear the id of a "
            f"point of your own. If that is what it came to, tell it with --id {label} and --at."
        )
