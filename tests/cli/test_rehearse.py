import re

import pytest
from distributed import LocalCluster

from rig import labscout, write_campaign


def rehearsal(folder):
    file = write_campaign(folder, budget=40)
    return ["rehearse", file, "--strategies", "raster,discover", "--seeds", 2]


def test_a_rehearsal_advises_a_strategy_and_a_budget(tmp_path):
    said = labscout(*rehearsal(tmp_path))
    assert "among 256 points: 2" in said
    assert re.search(r"Use discover, with a budget of at least \d+", said)
    assert (tmp_path / "c.rehearsal.png").exists() and not (tmp_path / "c.zarr").exists()


@pytest.mark.slow
def test_local_cores_and_a_two_worker_cluster_give_the_same_advice(tmp_path, spawn):
    local = labscout(*(arguments := rehearsal(tmp_path)))
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster:
        command = spawn(*arguments, "--dask", cluster.scheduler_address)
        assert command.wait() == 0
        with cluster.get_client() as client:
            assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    assert local in command.output


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"instrument": {"simulate": "synthetic"}}, [], "give --map"),
        ({}, ["--strategies", "sobel"], "did you mean 'sobol'"),
        ({}, ["--strategies", "threshold"], "needs options"),
    ],
)
def test_a_rehearsal_that_cannot_be_held_says_why(tmp_path, changes, options, message):
    assert message in labscout("rehearse", write_campaign(tmp_path, **changes), *options, expect=1)
