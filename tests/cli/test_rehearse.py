import re

import pytest
from distributed import LocalCluster

from rig import labscout, write_campaign


def test_local_cores_and_a_two_worker_cluster_give_the_same_advice(tmp_path, spawn):
    file = write_campaign(tmp_path, budget=40)
    arguments = ["rehearse", file, "--strategies", "raster,discover", "--seeds", 2]
    local = labscout(*arguments)
    assert "among 256 points: 2" in local
    assert re.search(r"Use discover, with a budget of at least \d+", local)
    assert (tmp_path / "c.rehearsal.png").exists() and not (tmp_path / "c.zarr").exists()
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
