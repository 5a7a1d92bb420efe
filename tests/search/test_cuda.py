"""`device: cuda` gives what the CPU gives."""

import numpy as np
import pytest
import torch

from labscout.search import FITTERS, STRATEGIES, Grid, Search, Survey

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
AXIS = np.linspace(0, 1, 15)
GRID = Grid({"x": AXIS, "y": AXIS})
OPTIONS = {"threshold": {"level": 0.5}}


def started(strategy, model, **options):
    """A search with twenty results: one failed, one has its noise given, and two have votes."""
    objectives = ["a", "b"] if STRATEGIES[strategy["kind"]].several else "a"
    search = Search(GRID, strategy, initial=20, maximize=objectives, model=model, **options)
    for step, (x, y) in enumerate(np.random.default_rng(0).choice(GRID.points, 20, replace=False)):
        values = {"a": np.sin(7 * x) * np.cos(5 * y), "b": x - y * y}
        noise = {"a": 0.1} if step == 5 else None
        search.tell([x, y], None if step == 3 else values, noise=noise)
    search.vote(0, good=True)
    search.vote(1, good=False)
    return search


def assert_agree(strategy, model, **options):
    cpu, gpu = (started(strategy, model | {"device": d}, **options) for d in ("cpu", "cuda"))
    assert gpu.problem.inputs(GRID.points).is_cuda
    np.testing.assert_allclose(gpu.predict(GRID.points), cpu.predict(GRID.points), atol=1e-4)
    for _ in range(3):
        assert gpu.ask().index == cpu.ask().index
    assert gpu.view(GRID.points).keys() == cpu.view(GRID.points).keys()
    np.testing.assert_allclose(gpu.regions()[0].peak, cpu.regions()[0].peak)
    return gpu


@pytest.mark.parametrize("fit", FITTERS)
def test_each_fitter_agrees_with_the_cpu_and_resumes_exactly(fit):
    survey = Survey(np.random.default_rng(1).random((8, 8)), {"x": (0, 1), "y": (0, 1)})
    gpu = assert_agree({"kind": "ei"}, {"fit": fit}, survey=survey)
    for checkpoint in (gpu.checkpoint(), None):
        again = started({"kind": "ei"}, {"fit": fit, "device": "cuda"}, survey=survey)
        if checkpoint:
            again.restore(*checkpoint)
        assert np.array_equal(again.predict(GRID.points), gpu.predict(GRID.points))


@pytest.mark.parametrize("kind", STRATEGIES)
def test_each_strategy_agrees_with_the_cpu(kind):
    assert_agree({"kind": kind, **OPTIONS.get(kind, {})}, {})


def test_a_thompson_sample_and_the_gate_by_position_agree_with_the_cpu():
    assert_agree({"kind": "ballet", "variant": "rts"}, {}, gate={"by": "position"})
