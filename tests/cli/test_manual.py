"""`suggest` and `tell`, for labs without EPICS."""

import itertools

import numpy as np
import pandas as pd
import pytest

from labscout.campaign import load
from rig import FEATURES, labscout, snapshot, status, steps, two_bands, write_campaign

SOLVENTS = {"water": 0, "ethanol": 3, "=toluene": 1}
RECIPES = pd.DataFrame(
    itertools.product(SOLVENTS, [20.5, 40.5, 60.5, 80.5], [1, 2, 3]),
    columns=["solvent", "Temperature (C)", "hours"],
)
BY_HAND = {"instrument": None, "features": None, "maximize": "yield", "strategy": "optimize"}
AXES = {"axes": {name: {"range": [0, 15], "step": 1} for name in "xy"}}


def recipes(tmp_path, **changes):
    pd.concat([RECIPES, RECIPES]).to_csv(tmp_path / "recipes.csv", index=False)
    return write_campaign(tmp_path, **BY_HAND | {"candidates": "recipes.csv"} | changes)


def exported(file):
    out = file.with_suffix(".csv")
    labscout("export", file, "--csv", out)
    return pd.read_csv(out)


def test_a_batch_is_not_suggested_twice_and_is_told_in_any_order(tmp_path):
    file = recipes(tmp_path, budget=99)
    labscout("suggest", file, "-n", 30)
    assert "Still pending" in labscout("suggest", file, "-n", 30, "--csv", tmp_path / "all.csv")
    batch = pd.read_csv(tmp_path / "all.csv").set_index("id")
    assert len(batch.drop_duplicates()) == len(batch) == len(RECIPES)
    assert "Every candidate" in labscout("suggest", file, expect=1)
    assert "Several suggestions" in labscout("tell", file, 1.5, expect=1)
    labscout("tell", file, "--id", 7, -1.5)
    labscout("tell", file, "--id", 2, "--failed")
    assert "7 is not pending" in labscout("tell", file, "--id", 7, 2, expect=1)
    table = exported(file)
    assert (
        table[RECIPES.columns].values.tolist() == batch.loc[[7, 2], RECIPES.columns].values.tolist()
    )
    assert table["yield"][0] == -1.5 and list(table.status) == ["ok", "failed"]


def test_worksheets_filled_in_a_spreadsheet_lead_to_the_best_recipe(tmp_path):
    file = recipes(tmp_path, budget=20)
    for batch in range(5):
        sheet = tmp_path / f"batch{batch}.csv"
        labscout("suggest", file, "-n", 4, "--csv", sheet)
        table = pd.read_csv(sheet)
        solvent = table.solvent.str.lstrip("'").map(SOLVENTS)
        table["yield"] = solvent + table.hours - ((table["Temperature (C)"] - 60) / 20) ** 2
        saved = table.rename(columns=str.upper).to_csv(sep=";", decimal=",", index=False)
        sheet.write_text(f"Results of Monday\n\n{saved}", encoding="utf-8-sig", newline="\r\n")
        assert "4 new results" in labscout("tell", file, "--table", sheet)
    assert "0 new results" in labscout("tell", file, "--table", sheet)
    assert "solvent = ethanol, Temperature (C) = 60.5, hours = 3" in labscout("status", file)
    assert status(file)["complete"] and "complete" in labscout("suggest", file, expect=1)


def test_a_table_that_gains_a_category_keeps_what_its_rows_meant(tmp_path):
    file = recipes(tmp_path)
    at = ["--at", "solvent=ETHANOL", "--at", "temperature (c)=20.5", "--at", "hours=1"]
    labscout("tell", file, "yield=2", *at)
    reordered = pd.concat([RECIPES.assign(solvent="acetone"), RECIPES[::-1]])
    reordered.to_csv(tmp_path / "recipes.csv", index=False)
    labscout("tell", file, "yield=2.2", *at)
    assert list(exported(file).solvent) == ["ethanol", "ethanol"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["1,5"], "not a number"),
        (["yeild=1"], "did you mean 'yield'"),
        ([1, 2], "Too many values"),
        ([1, "--at", "hours=1"], "add --at 'solvent=...'"),
        ([1, "--failed"], "or else"),
        ([1, "--idd", "1"], "no option --idd"),
    ],
)
def test_a_result_that_cannot_be_used_is_explained_and_not_stored(tmp_path, words, message):
    file = recipes(tmp_path)
    labscout("suggest", file)
    assert message in labscout("tell", file, *words, expect=1)
    assert steps(tmp_path / "c.zarr") == 0


def test_an_exported_spectrum_is_stored_raw_and_must_fit_the_store(tmp_path):
    file = write_campaign(tmp_path, instrument=AXES, features=FEATURES)
    axis, spectrum = two_bands().axis, two_bands().spectra[68]
    np.savetxt(tmp_path / "one.txt", np.c_[axis, spectrum], header="my spectrometer")
    np.savetxt(tmp_path / "short.txt", np.c_[axis, spectrum][:90])
    labscout("suggest", file)
    labscout("tell", file, "--spectrum", tmp_path / "one.txt")
    data = load(tmp_path / "c.zarr")
    np.testing.assert_array_equal(data.spectrum[0], spectrum)
    assert data.a[0] == pytest.approx(spectrum[25:36].mean())
    labscout("suggest", file)
    before = snapshot(tmp_path / "c.zarr" / "spectrum")
    assert "length was 100" in labscout(
        "tell", file, "--spectrum", tmp_path / "short.txt", expect=1
    )
    assert snapshot(tmp_path / "c.zarr" / "spectrum") == before
    assert "labscout suggest" in labscout("run", file, "--no-server", expect=1)


def test_earlier_results_in_a_workbook_warm_a_campaign(tmp_path):
    earlier = RECIPES[:24].query("hours < 3").eval("Yield = hours + 3 * (solvent == 'ethanol')")
    earlier.to_excel(tmp_path / "earlier.xlsx", index=False)
    output = labscout("suggest", recipes(tmp_path, warm_start="earlier.xlsx"))
    assert output.splitlines()[1].split()[1:4:2] == ["ethanol", "3"]


def test_fractions_that_must_sum_to_one(tmp_path):
    axes = {"axes": {name: {"range": [0, 1]} for name in ("Fe", "Ga", "Pd")}}
    constraints = [{"sum": ["Fe", "Ga", "Pd"], "equals": 1}]
    file = write_campaign(tmp_path, **BY_HAND | {"instrument": axes}, constraints=constraints)
    labscout("suggest", file, "-n", 6, "--csv", tmp_path / "next.csv")
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "next.csv")[["Fe", "Ga", "Pd"]].sum(axis=1), 1
    )


def test_a_pending_suggestion_keeps_its_meaning_when_the_table_is_sorted(tmp_path):
    file = recipes(tmp_path)
    suggested = labscout("suggest", file).splitlines()[1].split()[1]
    pd.concat([RECIPES.assign(solvent="acetone"), RECIPES]).to_csv(
        tmp_path / "recipes.csv", index=False
    )
    labscout("tell", file, 1)
    assert exported(file).solvent[0].lstrip("'") == suggested


def test_a_misspelt_result_does_not_become_an_input(tmp_path):
    file = recipes(tmp_path)
    RECIPES.assign(**{"Yield (%)": 1.0}).to_csv(tmp_path / "recipes.csv", index=False)
    assert "did you mean 'Yield (%)'" in labscout("check", file, expect=1)


@pytest.mark.parametrize(
    ("labels", "values", "message"),
    [([101], [5], "not suggested"), ([2, 2], [5, 6], "twice"), ([1], [6], "--correct")],
)
def test_no_row_of_a_told_table_is_dropped_in_silence(tmp_path, labels, values, message):
    file, sheet = recipes(tmp_path), tmp_path / "sheet.csv"
    labscout("suggest", file, "-n", 2, "--csv", sheet)
    labscout("tell", file, "--id", 1, 5)
    rows = pd.read_csv(sheet).iloc[[min(label, 2) - 1 for label in labels]]
    rows.assign(id=labels, **{"yield": values}).to_csv(sheet, index=False)
    assert message in labscout("tell", file, "--table", sheet, expect=1)
    assert steps(tmp_path / "c.zarr") == 1


def test_slips_are_refused_failed_or_struck_out_and_overwrite_nothing(tmp_path):
    file = recipes(tmp_path)
    at = ["--at", "solvent=water", "--at", "Temperature (C)=30"]
    assert "same units" in labscout("tell", file, 1, *at, "--at", "hours=120", expect=1)
    for value in ("inf", 900, 9):
        labscout("tell", file, value, *at, "--at", "hours=2")
    labscout("vote", file, "--strike", 1)
    assert status(file)["best"][0]["value"] == 9
    assert status(file)["problems"] == {"yield: reported as failed": 1}
    assert exported(file)["yield"].isna()[0] and exported(file).struck[1]
    assert "did you mean 'yield'" in labscout(
        "suggest", recipes(tmp_path, maximize="Yield"), expect=1
    )
    for command, option in (("export", "--csv"), ("report", "--out")):
        assert "something else" in labscout(
            command, file, option, tmp_path / "recipes.csv", expect=1
        )
