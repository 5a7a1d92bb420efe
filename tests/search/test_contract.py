"""What every registered strategy must do."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from labscout.search import FITTERS, STRATEGIES, Box, Exhausted, Grid, Pool, Search

AXIS = np.linspace(0, 1, 12)
SPACES = {
    "grid": Grid({"x": AXIS, "y": 10 * AXIS}),
    "box": Box({"x": (0, 1), "y": (0, 10)}, steps={"y": 0.5}),
    "pool": Pool(np.random.default_rng(0).random((150, 2)) * [1, 10], ["x", "y"]),
}
OPTIONS = {"threshold": {"level": 0.5}}
EVERY = pytest.mark.parametrize("kind", STRATEGIES)


def make(kind, space="grid", **options):
    objectives = ["a", "b"] if STRATEGIES[kind].several else "a"
    strategy = {"kind": kind, **OPTIONS.get(kind, {})}
    options = {"seed": 3, "budget": 50, "initial": 6} | options
    return Search(SPACES.get(space, space), strategy, maximize=objectives, **options)


def measure(point):
    x, y = point[0], point[-1] / 10
    return {"a": float(np.sin(7 * x) * np.cos(5 * y)), "b": float(x - y * y)}


def act(search, step, point):
    """Tell one result, and do what people might at that step."""
    spectrum = np.sin(np.arange(16) * (1 + 2 * (point[0] > 0.7)) / 3) + point[1]
    search.tell(point, None if step == 8 else measure(point), spectrum)
    if step == 10:
        for earlier in range(6):
            search.vote(earlier, good=earlier != 2)
    if step == 12:
        search.strike(4)
        search.request([0.5, 5.0])
    if step == 14:
        search.exclude({"x": (0, 0.2), "y": (0, 3)})


def history(kind, space, warm, steps):
    """An uninterrupted run's picks, and the checkpoint it held at each."""
    search, points, saved = start(kind, space, warm), [], []
    with ThreadPoolExecutor(1) as thread:
        for step in range(steps):
            points.append(search.ask().point)
            saved.append(search.checkpoint())
            thread.submit(search.prepare).result()
            act(search, step, points[-1])
    return points, saved


def start(kind, space, warm):
    search = make(kind, space)
    earlier = np.random.default_rng(1).random((warm, 2)) * [1, 10]
    search.warm_start(earlier, [measure(point) for point in earlier])
    return search


def resumed(kind, space, warm, points, checkpoint):
    search = start(kind, space, warm)
    for step in range(len(points) + 1):
        if checkpoint and checkpoint[0] == step:
            search.restore(*checkpoint)
        if step < len(points):
            act(search, step, np.array(points[step]))
    return search


@EVERY
@pytest.mark.parametrize(("space", "warm"), [("grid", 0), ("box", 24), ("pool", 3)])
def test_resuming_is_exact_and_picks_are_new_and_inside_the_space(kind, space, warm):
    points, saved = history(kind, space, warm, 18)
    for step, checkpoint in [(4, None), (11, None), (14, saved[14]), (17, saved[12])]:
        search = resumed(kind, space, warm, points[:step], checkpoint)
        if step == 14:
            search.view(points)
            search.marks()
            search.withdraw(search.ask())
        assert np.array_equal(search.ask().point, points[step]), step
    assert len(np.unique(np.delete(points, 13, axis=0), axis=0)) == 17
    np.testing.assert_allclose(SPACES[space].snap(np.array(points)), points)
    assert not any(x <= 0.2 and y <= 3 for x, y in points[15:])


def test_resuming_is_exact_in_another_process_with_other_threads():
    runs = {kind: [p.tolist() for p in history(kind, "box", 28, 7)[0]] for kind in STRATEGIES}
    program = (
        "import json, runpy, sys, torch; torch.set_num_threads(2);"
        "resumed = runpy.run_path(sys.argv[1])['resumed'];"
        "print(json.dumps([resumed(k, 'box', 28, p[:-1], None).ask().point.tolist()"
        " for k, p in json.load(sys.stdin).items()])); assert torch.get_num_threads() == 2"
    )
    command = [sys.executable, "-c", program, __file__]
    output = subprocess.check_output(command, input=json.dumps(runs), text=True)
    assert json.loads(output) == [points[-1] for points in runs.values()]


@EVERY
def test_batches_use_every_candidate_once_and_then_say_so(kind):
    search, seen = make(kind, Grid([AXIS[::4], 10 * AXIS[::4]]), initial=2), []
    for _ in range(3):
        batch = [search.ask() for _ in range(3)]
        for pick in reversed(batch):
            search.tell(pick, measure(pick.point))
        seen += [pick.index for pick in batch]
    assert sorted(seen) == list(range(9))
    with pytest.raises(Exhausted):
        search.ask()


TROUBLE = {
    "constant": lambda step, value: 4.2,
    "zero": lambda step, value: 0.0,
    "all failed": lambda step, value: None,
    "one success": lambda step, value: value if step == 1 else np.nan,
    "outlier": lambda step, value: 1e300 if step == 3 else value,
    "infinite": lambda step, value: np.inf if step % 2 else value,
}


@EVERY
@pytest.mark.parametrize("trouble", TROUBLE)
def test_numerical_trouble_never_stops_a_search(kind, trouble):
    search, seen = make(kind), set()
    for step in range(8):
        pick = search.ask()
        seen.add(pick.index)
        values = {k: TROUBLE[trouble](step, v) for k, v in measure(pick.point).items()}
        for _ in range(4 if step == 0 else 1):
            search.tell(pick, values)
    assert len(seen) == 8
    assert all(np.isfinite([r.value, *r.interval, r.probability]).all() for r in search.regions())
    assert 0 <= search.unfound() <= 1


@pytest.mark.parametrize("kind", [kind for kind in STRATEGIES if kind not in OPTIONS])
def test_the_units_of_the_values_do_not_matter(kind):
    runs = []
    for scale in (2.0**-40, 2.0**40):
        search = make(kind)
        runs.append([])
        for _ in range(9):
            runs[-1].append((pick := search.ask()).index)
            search.tell(pick, {name: scale * v for name, v in measure(pick.point).items()})
    assert runs[0] == runs[1]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize(
    ("kind", "model"), [*((k, {}) for k in STRATEGIES), *(("ei", {"fit": f}) for f in FITTERS)]
)
def test_a_search_runs_on_a_gpu_and_its_checkpoint_predicts_the_same_on_the_cpu(kind, model):
    gpu, cpu = (make(kind, model={**model, "device": name}) for name in ("cuda", "cpu"))
    for step in range(20):
        point = gpu.ask().point
        act(gpu, step, point)
        act(cpu, step, point)
    torch.cuda.reset_peak_memory_stats()
    held, expected = torch.cuda.memory_allocated(), gpu.predict(SPACES["grid"].points)
    assert torch.cuda.max_memory_allocated() > held
    cpu.restore(*gpu.checkpoint())
    np.testing.assert_allclose(cpu.predict(SPACES["grid"].points), expected, atol=1e-5)
    assert len(gpu.regions()) == len(cpu.regions())


def test_importing_is_light_and_changes_no_global_state():
    program = (
        "import sys, torch; state = lambda: (torch.get_default_dtype(), torch.get_num_threads());"
        "before = state(); import labscout.search; assert state() == before;"
        "print(*{'botorch', 'gpytorch', 'pyro', 'pandas', 'prefect'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""
