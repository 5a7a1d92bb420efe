"""A campaign of recipes: its ranked results, untried candidates and effects, in every output."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from labscout.campaign.events import Exclude, Strike, post
from labscout.campaign.follow import Follower
from labscout.campaign.results.findings import read_findings
from labscout.campaign.store.reader import StoreReader
from labscout.flows.monitoring.cards import findings_text
from labscout.report.beliefs import read_beliefs
from labscout.report.figures import map_png
from labscout.report.live import LivePage
from rig import labscout, status, write_campaign

SOLVENTS = {"water": 0, "ethanol": 40, "toluene": 10}
RECIPES = pd.DataFrame(
    itertools.product(SOLVENTS, [20, 40, 60, 80], [1, 2, 3]), columns=["solvent", "heat", "hours"]
)


def told(folder, results, candidates=RECIPES, **changes):
    """The store of a table of candidates that has been told a table of results."""
    candidates.to_csv(folder / "recipes.csv", index=False)
    results.to_csv(folder / "results.csv", index=False)
    settings = {"candidates": "recipes.csv", "maximize": "gain", "strategy": "optimize"}
    settings |= {"instrument": None, "features": None, "budget": 60} | changes
    labscout("tell", write_campaign(folder, **settings), "--table", folder / "results.csv")
    return folder / "c.zarr"


def gain(recipes):
    return recipes.solvent.map(SOLVENTS) + recipes.heat / 4 + recipes.hours / 10


@pytest.fixture
def screen(tmp_path):
    """Every second recipe, then two replicates of the best of them, of which one is struck out."""
    store = told(tmp_path, RECIPES[::2].assign(gain=gain))
    best = ["--at", "solvent=ethanol", "--at", "heat=80", "--at", "hours=2"]
    labscout("tell", tmp_path / "c.yaml", 59.8, *best, "--note", "a little cloudy")
    labscout("tell", tmp_path / "c.yaml", 598, *best)
    post(store, Strike(step=19))
    return store


def test_every_output_ranks_the_same_and_none_speaks_of_regions(screen, visit):
    said = status(screen)
    first, second, *_, last = said["ranked"]
    assert first["inputs"] == {"solvent": "ethanol", "heat": "80", "hours": "2"}
    assert [first["step"], second["step"]] == first["replicates"] == [11, 18]
    assert first["step"] == said["best"][0]["step"] and first["mean"] == pytest.approx(60)
    assert second["note"] == "a little cloudy"
    assert (last["step"], last["rank"], last["not_counted"]) == (19, None, "struck out")
    assert not said["regions"] and said["unfound"] is None

    untried = pd.DataFrame([one["inputs"] for one in said["untried"]])
    untried = untried.astype({"heat": int, "hours": int})
    assert len(untried.merge(RECIPES[1::2])) == 10
    assert untried[:2][["solvent", "heat"]].to_numpy().tolist() == [["ethanol", 80]] * 2
    predicted = [one["predicted"]["gain"]["value"] for one in said["untried"]]
    assert predicted == pytest.approx(gain(untried).tolist(), abs=5)
    effects = said["effects"]
    assert [one["input"] for one in effects] == ["solvent", "heat", "hours"]
    assert [one["best"] for one in effects[:2]] == ["ethanol", "80"]
    assert [one["size"] for one in effects] == pytest.approx([40, 15, 0], abs=4)

    assert "Wrote 20" in labscout("export", screen, "--csv", out := screen.with_suffix(".csv"))
    order = [one["step"] for one in said["ranked"]]
    assert pd.read_csv(out).sort_values("rank").step.tolist() == order

    terminal, reader = labscout("status", screen), StoreReader(screen)
    printed = [re.split(r" {2,}", line.strip()) for line in re.findall(r"(?m)^  \d.*", terminal)]
    card = " ".join(findings_text(read_findings(reader), reader))
    assert "gain predicted {} ({})".format(*printed[5][:2]) in card
    labscout("report", screen, "--out", report := screen.with_suffix(".html"))
    with LivePage(screen) as live:
        for page in (visit(report.as_uri(), width=390), visit(live.url)):
            expect(page.locator("#ranked tbody tr")).to_have_count(20)
            expect(page.locator("#ranked .uncounted")).to_contain_text("struck out")
            expect(page.locator("#effect-0 g.xtick")).to_have_text(["ethanol", "toluene", "water"])
            shown = [
                [cell for cell in row.split("\t") if cell.strip()]
                for name in ("ranked", "untried")
                for row in page.locator(f"#{name} tbody tr").all_inner_texts()[:5]
            ]
            assert shown == printed
            text = page.inner_text("body") + terminal + card
            assert not re.findall("(?i)region|spectrum|path", text)
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        page.locator("#ranked tbody tr").nth(1).click()
        expect(page.locator("#step-facts")).to_contain_text("a little cloudy")
        page.click("#strike")
        expect(page.locator("#ranked tbody tr").nth(18)).to_contain_text("a little cloudy")


def test_what_is_excluded_or_would_break_a_limit_is_not_offered(tmp_path):
    results = RECIPES[::2].assign(gain=gain, cost=lambda r: r.heat)
    store = told(tmp_path, results, constraints=[{"feature": "cost", "below": 70}])
    post(store, Exclude(area={"hours": (3, 3)}))
    labscout("suggest", tmp_path / "c.yaml")
    untried = status(store)["untried"]
    assert {one["inputs"]["heat"] for one in untried} == {"20", "40", "60"}
    assert {one["inputs"]["hours"] for one in untried} == {"1", "2"}
    assert [one["suggestion"] for one in untried if one["suggestion"]] == [1]


def test_the_front_is_a_list_and_the_untried_lie_along_it(tmp_path):
    results = RECIPES[::2].assign(gain=gain, cost=lambda r: r.heat + 5 * r.hours)
    store = told(tmp_path, results, strategy="pareto", minimize="cost")
    assert re.search(r"solvent +heat +hours +gain +cost\n +11 +ethanol", labscout("status", store))
    untried = status(store)["untried"]
    for name in ("gain", "cost"):
        predicted = [one["predicted"][name]["value"] for one in untried]
        assert len(predicted) > 2 and predicted == sorted(predicted, reverse=True)


def test_of_ranges_the_untried_are_distinct_and_the_lowest_may_be_best(measure):
    box = {"axes": {f"part{n}": {"range": [0, 1]} for n in range(10)}}
    goal = {"maximize": None, "minimize": "loss", "features": None, "initial": 24}
    said = status(measure(24, lambda point: {"loss": point[9]}, instrument=box, **goal))
    losses = [one["values"]["loss"] for one in said["ranked"]]
    assert losses == sorted(losses) and list(said["ranked"][0]["inputs"]) == list(box["axes"])
    assert said["effects"][0]["input"] == "part9" and float(said["effects"][0]["best"]) < 0.15
    points = np.array([one["point"] for one in said["untried"]])
    assert len(points) == 10 and points[:, 9].max() < 0.2
    assert min(np.abs(a - b).max() for a, b in itertools.combinations(points, 2)) >= 0.05


def test_failures_alone_are_listed_with_no_prediction(tmp_path):
    store = told(tmp_path, RECIPES[:1].assign(gain=np.nan))
    assert not status(store)["ranked"]
    labscout("suggest", tmp_path / "c.yaml")
    assert "reported as failed" in labscout("tell", tmp_path / "c.yaml", "--failed")
    said = status(store)
    assert [one["rank"] for one in said["ranked"]] == [None] and not said["untried"]


def test_a_likely_range_is_as_wide_as_replicates_differ_and_keeps_their_sign(tmp_path):
    noise = np.random.default_rng(0).uniform(0, 20, 54)
    store = told(
        tmp_path, pd.concat([RECIPES[::2]] * 3).assign(gain=noise), maximize=None, minimize="gain"
    )
    low, high = np.array(
        [one["predicted"]["gain"]["interval"] for one in status(store)["untried"]]
    ).T
    assert (low >= 0).all() and (high - low > 15).all()


def test_sequences_are_whole_and_an_untried_candidate_has_its_remarks(tmp_path):
    variants = pd.DataFrame({"variant": map("".join, itertools.product("ACDE", repeat=3))})
    results = variants[::3].assign(gain=lambda r: 1 + r.variant.str.count("D"))
    store = told(
        tmp_path, results, variants.assign(notes=lambda r: "tube " + r.variant.str.lower())
    )
    said = status(store)
    assert said["ranked"][0]["inputs"] == {"variant": "DDD"}
    best = said["untried"][0]["inputs"]["variant"]
    assert re.search(f"{best} +tube {best.lower()}", labscout("status", store))
    labscout("export", store, "--csv", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv").variant.tolist() == results.variant.tolist()


def test_a_log_input_is_drawn_and_clicked_on_its_scale_even_with_a_zero(tmp_path, visit):
    doses = [0, 0.001, 0.01, 0.1, 1, 10]
    table = pd.DataFrame(itertools.product(doses, [20, 40, 60]), columns=["dose", "heat"])
    store = told(tmp_path, table[::2].assign(gain=lambda r: r.dose.map(doses.index)), table)
    follower = Follower(store)
    assert map_png(follower.reader, read_beliefs(follower)).startswith(b"\x89PNG")
    with LivePage(store) as live:
        page = visit(live.url)
        labels = [f"{dose:g}" for dose in doses]
        expect(page.locator("#effect-0 g.xtick")).to_have_text(labels)
        expect(page.locator("#map .hm")).to_have_count(1)
        page.click("#request-tool")
        page.wait_for_function("byId('map').layout.dragmode === false")
        area = page.locator("#map .nsewdrag")
        area.scroll_into_view_if_needed()
        box, tick = area.bounding_box(), page.locator("#map g.xtick").nth(3).bounding_box()
        assert 0.3 < (tick["x"] - box["x"]) / box["width"] < 0.7
        page.mouse.click(tick["x"] + tick["width"] / 2, box["y"] + box["height"] / 2)
        clicked = page.locator("#confirm-fields input").first
        expect(clicked).to_be_visible()
        assert float(clicked.input_value()) == pytest.approx(0.1, rel=0.1)


def test_the_range_of_a_recipe_with_an_untried_category_spans_every_result(tmp_path):
    rows = [f"{solvent},{t}" for solvent in ("water", "ethanol", "new") for t in range(20, 90, 10)]
    (tmp_path / "r.csv").write_text("\n".join(["solvent,t", *rows]))
    told = [f"{row},{row.partition(',')[2]}" for row in rows[:14]]
    (tmp_path / "told.csv").write_text("\n".join(["solvent,t,gain", *told]))
    file = tmp_path / "c.yaml"
    file.write_text("{name: c, store: c.zarr, candidates: r.csv, maximize: gain, budget: 21}")
    labscout("tell", file, "--table", tmp_path / "told.csv")
    untried = status(file)["untried"]
    assert len(untried) == 7
    for low, high in (one["predicted"]["gain"]["interval"] for one in untried):
        assert low <= 20 and high >= 80
