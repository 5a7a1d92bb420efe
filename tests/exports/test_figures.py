"""The PDFs are read back with PDFium, and the methods compared with the campaign."""

import re

import numpy as np
import pypdfium2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from labscout.campaign import load_results
from labscout.campaign.exports.source import read_source
from labscout.campaign.store.reader import StoreReader
from labscout.report.paper.canvas import canvas_of, round_length
from labscout.report.paper.drawings import drawings
from labscout.report.paper.folder import write_figures
from labscout.report.paper.methods import STRATEGIES, methods_text
from labscout.search import STRATEGIES as KNOWN
from rig import labscout, snapshot


def text_of(file):
    page = pypdfium2.PdfDocument(file)[0]
    return " ".join(page.get_textpage().get_text_bounded().split())


def source_of(store):
    return read_source(store, predicting=True)


@pytest.fixture(scope="module")
def folder(wafer, tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    labscout("report", wafer, "--out", folder / "report.html", "--figures", folder / "figures")
    return folder / "figures"


def test_predictions_and_measurements_are_labelled_in_real_text(folder):
    said = text_of(folder / "map-a.pdf")
    for words in ("Predicted a", "predicted a (arb. units)", "1000 nm", "measured point"):
        assert words in said
    assert "Predicted =b/2 $µ$" in text_of(folder / "map-b-2-µ.pdf")
    assert "predicted amount" in text_of(folder / "components.pdf")
    said = text_of(folder / "stage-2-region-1-map-a.pdf")
    assert "Measured a, stage 2, region 1" in said and "predicted" not in said.lower()


def test_fonts_are_embedded_and_figures_fit_a_page(folder):
    for file in folder.glob("*.pdf"):
        assert b"/FontFile2" in file.read_bytes() and b"/Type3" not in file.read_bytes()
        width, height = np.multiply(pypdfium2.PdfDocument(file)[0].get_size(), 25.4 / 72)
        assert width < 183 and height < 240, file


def test_the_scale_bar_is_as_long_as_it_says(wafer):
    maps = load_results(wafer)["maps"].to_dataset()
    axes = Figure().add_subplot()
    canvas_of(maps, StoreReader(wafer).inputs, [0, 0]).draw(axes, "predicted_a")
    axes.figure.draw_without_rendering()
    (bar,) = axes.artists
    drawn = bar.size_bar.get_children()[0].get_window_extent().width
    assert bar.txt_label.get_text() == "1000 nm"
    assert drawn / axes.bbox.width == pytest.approx(1000 / (16 * 250))
    assert axes.bbox.height / axes.bbox.width == pytest.approx(2)


@given(st.floats(1e-9, 1e9))
def test_a_scale_bar_has_a_round_length(longest):
    length = round_length(longest)
    assert longest / 2.501 < length <= longest * (1 + 1e-9) and f"{length:e}"[:8] in (
        "1.000000",
        "2.000000",
        "5.000000",
    )


def test_the_methods_have_this_campaigns_numbers_and_cite_what_they_list(wafer, folder):
    _, paragraph, listed = (folder / "methods.txt").read_text().split("\n\n")
    source = source_of(wafer)
    for words in (
        f"40 measurements at 40 points out of {len(source.follower.search.space.candidates)}",
        "x from 1000 to 4750 nm in steps of 250",
        "replayed from a recorded map",
        "60 channels, from 0 to 99 cm⁻¹",
        "1 struck out",
        "a (the mean of the spectrum from 25 to 35 cm⁻¹)",
        "discover strategy",
        f"39 usable spectra were unmixed into {len(source.findings.components)} components",
        "(9 measurements)",
    ):
        assert words in paragraph
    cited = list(dict.fromkeys(re.findall(r"\[\d+\]", paragraph)))
    assert cited == [line.split()[0] for line in listed.splitlines()]
    assert "Gaussian process [1]" in paragraph and listed.startswith("[1] C. E. Rasmussen")
    assert "SANE" not in listed


def test_every_strategy_that_uses_a_model_has_its_words():
    assert set(STRATEGIES) == {kind for kind in KNOWN if not KNOWN[kind].planned}


def test_recipes_get_each_inputs_effect_and_no_map(recipes, tmp_path):
    assert write_figures(source_of(recipes), tmp_path) == ["methods.txt", "effects-yield.pdf"]
    assert "=1+1" in text_of(tmp_path / "effects-yield.pdf")
    methods = (tmp_path / "methods.txt").read_text()
    assert "record 5 measurements" in methods and "A person chose every point" in methods
    assert "expected improvement" not in methods

    write_figures(source_of(recipes), tmp_path)
    (tmp_path / "effects-yield.pdf").write_bytes(b"%PDF of another program")
    before = snapshot(tmp_path)
    with pytest.raises(ValueError, match="something else"):
        write_figures(source_of(recipes), tmp_path)
    assert snapshot(tmp_path) == before


def test_a_library_has_titled_axes_in_place_of_a_scale_bar(library):
    figures = dict(drawings(source_of(library)))
    assert set(figures) == {"components", "phases"}
    axes = figures["phases"].axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel(), list(axes.artists)) == ("Fe", "Ga", [])
    assert "Yeo" not in methods_text(source_of(library))


def test_mere_noise_is_not_drawn_as_a_region(wafer):
    source = source_of(wafer)
    figures = dict(drawings(source))
    assert figures["map-a"].axes[0].texts and "region-spectra" in figures
    source.findings.stands_out = False
    figures = dict(drawings(source))
    axes = figures["map-a"].axes[0]
    assert "nothing stands out" in axes.get_title("left") and "region-spectra" not in figures
    assert not axes.lines and not axes.texts


def test_a_line_is_a_curve_and_a_volume_is_cut_through_the_best_point(measured_over):
    line = source_of(measured_over({"t": {"range": [1, 1e4], "units": "s"}}, strategy="sobol"))
    (axes,) = dict(drawings(line))["map-a"].axes
    assert (axes.get_xlabel(), axes.get_xscale()) == ("t (s)", "log")
    assert np.isfinite(axes.lines[-1].get_ydata()).sum() == 8
    cube = source_of(measured_over({name: {"range": [0, 4], "step": 1} for name in "xyz"}))
    title = dict(drawings(cube))["map-a"].axes[0].get_title("left")
    assert title.startswith(f"(a) Predicted a, at z = {cube.findings.best[0].point[2]:g}")
