import copy

import pandas as pd
import pytest
from gest_api.vocs import VOCS, ContinuousVariable
from xopt import Evaluator, Xopt

from labscout.search.generator import SearchGenerator

SQUARE = {"x": [0, 1], "y": [-5, 5]}


def bowl(inputs):
    x, y = inputs["x"], inputs["y"] / 5
    return {"f": (x - 0.7) ** 2 + y**2, "g": (x - 0.2) ** 2 + y**2, "c": x}


def in_xopt(vocs, function, steps, data=None, **options):
    generator = SearchGenerator(VOCS(**vocs), **options)
    xopt = Xopt(generator=generator, evaluator=Evaluator(function=function), data=data)
    for _ in range(steps):
        xopt.step()
    return xopt


def test_xopt_reaches_a_constrained_minimum():
    vocs = {
        "variables": SQUARE,
        "objectives": {"f": "MINIMIZE"},
        "constraints": {"c": ["LESS_THAN", 0.5]},
        "constants": {"lamp": "on"},
    }
    data = in_xopt(vocs, bowl, 25, strategy="ei").data
    assert data.query("c < 0.5").f.min() == pytest.approx(0.04, abs=0.01)
    assert (data.lamp == "on").all()


def test_several_objectives_give_a_front_and_earlier_data_count():
    earlier = pd.DataFrame([{"x": 0.45, "y": 0.0} | bowl({"x": 0.45, "y": 0.0})])
    vocs = {"variables": SQUARE, "objectives": {"f": "MINIMIZE", "g": "MINIMIZE"}}
    search = in_xopt(vocs, bowl, 14, earlier).generator.search
    assert (search.strategy.kind, search.steps) == ("pareto", 15)
    assert [0.45, 0.0] in search.marks()["front"].tolist()


@pytest.mark.parametrize("x", [[0, 1], {0.1, 0.5, 0.7, 0.9}], ids=["mixed", "discrete"])
def test_discrete_variables_keep_their_values(x):
    variables = {"x": x, "y": {-4, 0, 1}, "gas": {"N2", "Ar"}}
    vocs = VOCS(variables=variables, objectives={"f": "MINIMIZE"})
    generator, results = SearchGenerator(vocs, strategy="ei"), []
    for _ in range(20):
        (point,) = generator.suggest()
        results.append(point | {"f": bowl(point)["f"] + {"Ar": 0, "N2": 1}[point["gas"]]})
        generator.ingest(results[-1:])
    best = min(results, key=lambda result: result["f"])
    assert (best["x"], best["y"], best["gas"]) == (pytest.approx(0.7, abs=0.15), 0, "Ar")


def test_a_copy_goes_on_as_the_original():
    generator = SearchGenerator(VOCS(variables=SQUARE, objectives={"f": "EXPLORE"}), initial=4)
    batch = generator.suggest(7)
    generator.ingest([point | bowl(point) for point in batch[:5]] + [batch[5]])
    assert generator.search.strategy.kind == "map"
    assert copy.deepcopy(generator).suggest(2) == generator.suggest(2)


def test_asking_for_too_many_loses_no_candidate():
    generator = SearchGenerator(VOCS(variables={"n": {1, 2, 4}}, objectives={"f": "MAXIMIZE"}))
    with pytest.raises(ValueError, match="Only 3 candidates"):
        generator.suggest(4)
    assert sorted(point["n"] for point in generator.suggest(3)) == [1, 2, 4]


def test_an_integer_variable_gets_whole_numbers():
    variables = {"n": ContinuousVariable(domain=[0.5, 9.5], dtype=int), "x": [0, 1]}
    generator = SearchGenerator(VOCS(variables=variables, objectives={"f": "MAXIMIZE"}))
    points = generator.suggest(6)
    assert all(type(point["n"]) is int and 1 <= point["n"] <= 9 for point in points)
    assert len({point["n"] for point in points}) > 1


@pytest.mark.parametrize(
    ("vocs", "message"),
    [
        ({"variables": SQUARE}, "needs an objective"),
        ({"variables": {"t": "CONTEXTUAL"}, "objectives": {"f": "MAXIMIZE"}}, "contextual"),
    ],
)
def test_what_cannot_be_searched_is_refused(vocs, message):
    with pytest.raises(ValueError, match=message):
        SearchGenerator(VOCS(**vocs))
