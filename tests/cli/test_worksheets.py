"""Tables as chemists keep them: scales, categories, achieved settings, notes and sequences."""

import itertools

import numpy as np
import pandas as pd
import pytest

from labscout.campaign import load
from labscout.campaign.plan import Plan
from rig import labscout, status, steps, write_campaign

BY_HAND = {"instrument": None, "features": None, "maximize": "yield", "strategy": "optimize"}
BATHS = pd.DataFrame(itertools.product(["oil", "sand"], [30, 50, 70]), columns=["bath", "heat"])


def tabled(tmp_path, table, **changes):
    table.to_csv(tmp_path / "table.csv", index=False)
    return write_campaign(tmp_path, **BY_HAND | {"candidates": "table.csv"} | changes)


def ranged(tmp_path, **axes):
    return write_campaign(tmp_path, **BY_HAND | {"instrument": {"axes": axes}}, budget=30)


def sheet(file, count):
    (path := file.with_name("sheet.csv")).unlink(missing_ok=True)
    labscout("suggest", file, "-n", count, "--csv", path)
    return pd.read_csv(path)


def tell(file, table, *words, expect=0):
    table.to_csv(path := file.with_name("told.csv"), index=False)
    return labscout("tell", file, "--table", path, *words, expect=expect)


def stored(file):
    return load(file.with_suffix(".zarr"))


@pytest.mark.parametrize("scale", [{}, "linear", {"DOSE": "log"}])
def test_every_dilution_is_a_candidate_and_check_names_the_scale(tmp_path, scale):
    doses = [0, *10.0 ** np.arange(-13, -2)]
    file = tabled(tmp_path, pd.DataFrame({"dose": doses}), scale=scale, budget=20)
    assert ("on a log scale" in labscout("check", file)) == (scale != "linear")
    np.testing.assert_allclose(sorted(sheet(file, 20).dose), doses, rtol=1e-9)


def test_a_store_begun_linear_goes_on_in_decades_and_settles_what_was_pending(tmp_path):
    file = ranged(tmp_path, c={"range": [1e-6, 1], "scale": "linear"})
    first = sheet(file, 3)
    assert first.c.min() > 1e-3
    ranged(tmp_path, c={"range": [1e-6, 1]})
    assert "3 new results" in tell(file, first.assign(**{"yield": -np.log10(first.c)}))
    later = sheet(file, 3)
    assert list(later.id) == [4, 5, 6] and later.c.min() < 1e-3


def test_categories_and_integers_beside_a_range_keep_their_meaning_when_edited(tmp_path):
    others = {"t": {"range": [20, 90]}, "n": {"range": [1, 4], "step": 1}, "v": {"values": [2, 7]}}
    file = ranged(tmp_path, gas={"values": ["Ar", "N2"]}, **others)
    first = sheet(file, 4)
    assert set(first.gas) == {"Ar", "N2"} and set(first.v) == {2, 7} and not (first.n % 1).any()
    ranged(tmp_path, gas={"values": ["He", "N2"]}, **others)
    tell(file, first.assign(**{"yield": 1.0 * (first.gas == "Ar") + first.t / 100}))
    assert "gas = Ar" in labscout("status", file)
    assert set(sheet(file, 4).gas) <= {"He", "N2"}


def test_earlier_results_at_achieved_settings_are_not_suggested(tmp_path):
    earlier = BATHS[1:].assign(heat=[49.7, 70.4, 30.1, 49.8, 71], **{"yield": 1})
    earlier.to_csv(tmp_path / "earlier.csv", index=False)
    left = sheet(tabled(tmp_path, BATHS, warm_start="earlier.csv"), 3)
    assert left[["bath", "heat"]].values.tolist() == [["oil", 30]]


def test_achieved_settings_settle_their_suggestions_however_they_are_told(tmp_path):
    file = tabled(tmp_path, BATHS)
    rows = sheet(file, 4)
    rows = rows.assign(heat=rows.heat + np.array([-7, 0.2, -0.3, 0.4]), **{"yield": [1, 2, 3, 4]})
    tell(file, rows[:1])
    tell(file, rows[1:2].drop(columns="id"))
    labscout("tell", file, 3, "--id", 3, "--at", f"heat={rows.heat[2]}")
    labscout("tell", file, 4, "--at", f"heat={rows.heat[3]}", "--at", f"bath={rows.bath[3]}")
    assert "0 new results" in tell(file, rows)
    np.testing.assert_allclose(stored(file).target[:, 1], rows.heat)
    assert list(stored(file).suggestion) == [1, 2, 3, 4]
    assert list(sheet(file, 6).id) == [5, 6]


def test_a_missed_point_of_a_range_is_not_suggested_again_even_beyond_its_end(tmp_path):
    file = ranged(tmp_path, t={"range": [20, 100]})
    planned = sheet(file, 1).t[0]
    assert "outside" in labscout("tell", file, 1, "--id", 1, "--at", "t=373", expect=1)
    labscout("tell", file, 1, "--id", 1, "--at", "t=100.4")
    assert not np.isclose(sheet(file, 4).t, planned).any()


def test_ids_that_slipped_from_their_rows_are_refused(tmp_path):
    file = tabled(tmp_path, BATHS)
    rows = sheet(file, 2).assign(id=[2, 1], **{"yield": 1})
    assert "Put the ids back" in tell(file, rows, expect=1)
    assert steps(tmp_path / "c.zarr") == 0


def test_a_result_is_corrected_by_its_id(tmp_path):
    file = tabled(tmp_path, BATHS)
    rows = sheet(file, 2).assign(**{"yield": [900, 800]})
    assert "id 2 is step 0, id 1 is step 1" in tell(file, rows[::-1])
    labscout("tell", file, "--id", 1, 9, "--correct")
    assert "1 new result" in tell(file, rows.assign(**{"yield": [9, 8]}), "--correct")
    assert status(file)["best"][0]["value"] == 9


@pytest.mark.parametrize(
    ("name", "cells", "is_input"),
    [
        ("Entry", [1, 2, 3, 4, 5, 6], False),
        ("Exp. No.", [12, 15, 11, 20, 31, 32], False),
        ("nummer", [5, 4, 3, 2, 1, 0], False),
        ("tube", [f"T-{n}" for n in range(6)], False),
        ("Comments", ["", "old", "", "", "new", ""], False),
        ("minutes", [5, 10, 15, 20, 25, 30], True),
        ("run", [1, 1, 1, 2, 2, 2], True),
    ],
)
def test_a_column_that_names_rows_is_no_input(tmp_path, name, cells, is_input):
    file = tabled(tmp_path, BATHS.assign(**{name: cells}))
    assert (f"not searched over: {name}" not in labscout("check", file)) == is_input


def test_a_count_that_alone_tells_rows_apart_is_an_input(tmp_path):
    file = tabled(tmp_path, pd.DataFrame({"layers": range(1, 9), "gas": ["Ar", "N2"] * 4}))
    assert len(sheet(file, 8)) == 8


def test_a_store_that_searched_over_row_numbers_resumes(tmp_path):
    table = BATHS.assign(entry=range(1, 7))
    rows = sheet(tabled(tmp_path, table, inputs=list(table)), 2)
    file = tabled(tmp_path, table)
    assert "entry (1 to 6)" in labscout("check", file)
    assert "2 new results" in tell(file, rows.assign(**{"yield": 1}))


def test_names_and_notes_stay_with_their_rows(tmp_path):
    table = BATHS.assign(id=range(11, 17), notes=[f"lot {n}" for n in "abcdef"])
    file = tabled(tmp_path, table)
    rows = sheet(file, 3)
    own = table.set_index("id").loc[rows["candidate id"]]
    assert own.values.tolist() == rows[["bath", "heat", "notes"]].values.tolist()
    assert own.notes.iloc[0] in labscout("suggest", file, "-n", 0)
    rows = rows.assign(notes=[rows.notes[0], "cloudy", ""], by=["", "", "robot"], **{"yield": 1})
    tell(file, rows)
    starts = [f"id: {label}; {note}" for label, note in own.notes.items()]
    assert list(stored(file).note) == [starts[0], f"{starts[1]}; cloudy", f"{starts[2]}; by: robot"]
    assert "notes to 1 told" in tell(file, rows.assign(notes=["", "cloudy", "turned blue"]))
    assert stored(file).note[2] == f"{starts[2]}; by: robot; turned blue"
    assert "6 new results" in tell(file, table.assign(**{"yield": 2}))


def test_a_sequence_is_read_and_written_whole(tmp_path):
    words = ["".join(letters) for letters in itertools.product("ACDE", repeat=3)]
    file = tabled(tmp_path, pd.DataFrame({"peptide": words}), inputs="peptide")
    rows = sheet(file, 2)
    assert list(rows) == ["id", "peptide", "yield"] and set(rows.peptide) <= set(words)
    assert rows.peptide[0] in labscout("suggest", file, "-n", 0)
    tell(file, rows.assign(**{"yield": 1}))
    assert "peptide = EAD" in labscout("tell", file, 2, "--at", "peptide=ead")
    assert [axis.sequence for axis in Plan.load(tmp_path / "c.zarr").inputs] == ["peptide"] * 3
