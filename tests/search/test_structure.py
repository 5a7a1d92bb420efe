"""What keeps the search easy to follow and safe to change."""

import gc
import sys
import weakref

import numpy as np
import pytest

from labscout.search import Constraint, Grid, Search
from labscout.search.regions import networks

GRID = Grid({"x": np.linspace(0, 1, 40), "y": np.linspace(0, 1, 40)})


def step(search):
    pick = search.ask()
    search.tell(pick, np.sin(7 * pick.point).prod())


def test_a_default_ask_enters_at_most_13_modules_refit_included():
    search, entered, refits = Search(GRID), set(), 0
    for _ in range(10):
        step(search)
    for _ in range(8):
        refits += search.refit_due
        sys.setprofile(lambda frame, *_: entered.add(frame.f_globals.get("__name__") or ""))
        try:
            pick = search.ask()
        finally:
            sys.setprofile(None)
        search.tell(pick, np.sin(7 * pick.point).prod())
    ours = {name for name in entered if name.startswith("labscout.")}
    assert refits and "labscout.search.model.posterior" in ours
    assert len(ours) <= 13, " ".join(sorted(ours))


def test_a_dropped_search_frees_its_models_at_once():
    search = Search(GRID)
    for _ in range(8):
        step(search)
    search.regions()
    with search._settled() as choice:
        posterior = weakref.ref(choice.view.belief.posterior)
    gc.collect()
    gc.disable()
    try:
        del search, choice
        assert posterior() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("names", "message"),
    [(("a", "c"), r"\['b', 'c'\]"), (("a",), r"\['b'\]"), (("b", "a"), "their order")],
)
def test_a_network_is_refused_other_inputs_than_it_learned(tmp_path, monkeypatch, names, message):
    monkeypatch.setattr(networks, "FOLDER", tmp_path)
    layers = [np.eye(3, 2), np.array([[1.0], [10.0], [0.5]])]
    networks.Network(("a", "b"), np.array([[-9, -9], [9, 9]]), layers).save("sum")
    assert networks.evaluate("sum", networks.Inputs.of({"a": 1, "b": 2}, np.abs)).item() == 21.5
    with pytest.raises(ValueError, match=f"{message}.*benchmarks.training"):
        networks.evaluate("sum", networks.Inputs(names, np.ones((1, len(names)))))


def test_a_constraint_is_met_at_its_levels_and_never_by_a_failure():
    values = np.array([0.9, 1, 2, 2.1, np.nan])
    assert Constraint(feature="f", above=1, below=2).met_by(values).tolist() == [0, 1, 1, 0, 0]
    assert Constraint(feature="f", below=2).met_by(values).tolist() == [1, 1, 1, 0, 0]
