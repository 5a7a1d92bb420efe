"""Rehearse a campaign: the real loop on a recorded map, for several strategies and seeds."""

import contextvars
import multiprocessing
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from ..campaign.config.schema import CampaignSettings
from ..campaign.rehearsal import clock_of, on_map, trials, truth_of
from ..campaign.results.rehearsal import Rehearsal
from ..campaign.store.reader import StoreReader
from ..tasks.options import RunOptions
from .lifecycle import run_sample
from .server.connection import prefect_server

Picks = tuple[np.ndarray, np.ndarray]
"""A run's points, and each one's share of a full measurement."""


def rehearse(
    settings: CampaignSettings,
    source: Path | None,
    kinds: list[str] | None,
    seeds: int,
    dask: str | None,
    speed: float | None = None,
    overhead: float | None = None,
) -> Rehearsal:
    """Run the trials on local cores, or on the Dask cluster at `dask`, with the same results."""
    settings, recorded = on_map(settings, source, speed, overhead)
    named, truth = trials(settings, kinds, seeds), truth_of(settings, recorded)
    runs = [run for _, run in named]
    picks = _on_cluster(runs, dask) if dask else _on_cores(runs)
    results = ((name, *picked) for (name, _), picked in zip(named, picks, strict=True))
    return Rehearsal.of(truth, clock_of(settings), results)


def trial(settings: CampaignSettings) -> Picks:
    """What one run picks. In a context of its own, its steps are no Prefect tasks."""
    with tempfile.TemporaryDirectory(prefix="labscout-") as folder:
        scratch = settings.model_copy(update={"store": Path(folder) / "trial.zarr"})
        result = contextvars.Context().run(
            run_sample, scratch, RunOptions(live_page=False), report=False
        )
        if result.phase == "failed":
            raise ValueError(result.detail)
        reader = StoreReader(scratch.store)
        return reader.column("target"), reader.shares()


def _on_cores(runs: list[CampaignSettings]) -> list[Picks]:
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        return list(pool.map(trial, runs))


def _on_cluster(runs: list[CampaignSettings], address: str) -> list[Picks]:
    try:
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError:
        raise ValueError("--dask needs the `dask` extra: pip install '.[dask]'") from None

    @task(task_run_name="trial {number}", cache_policy=NO_CACHE, persist_result=False)
    def remote_trial(number: int) -> Picks:
        return trial(runs[number])

    @flow(name="rehearsal", task_runner=DaskTaskRunner(address=address), persist_result=False)  # pyright: ignore
    def rehearsal() -> list[Picks]:
        return remote_trial.map(range(len(runs))).result()

    with prefect_server() as server:
        if not server.wait():
            raise ValueError("--dask needs a Prefect server, and none answers. Leave it out.")
        return rehearsal()
