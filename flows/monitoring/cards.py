"""A campaign's cards in Prefect's UI: its artifacts, each made once and then updated in place.

A run's page shows only each artifact's description, never wraps it, and opens the artifact on any
click. So descriptions are broken into short lines, and a link goes inside its artifact.
"""

import base64
import re
import shlex
import textwrap
import time
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.client.schemas.filters import ArtifactFilter, ArtifactFilterFlowRunId
from prefect.client.schemas.objects import FlowRun

from ...campaign.follow import Follower
from ...campaign.results import wording
from ...campaign.results.findings import Findings, fingerprint, refresh_findings
from ...campaign.results.status import Progress, read_progress
from ...campaign.store.reader import StoreReader
from ...common.axis import describe
from ...report.beliefs import describe_beliefs
from ...report.figures import map_png

DUTY = 0.05
"""The share of the time that may go to the model and the map, while the campaign measures."""
WIDTH = 30
"""Characters that fit on a line of a card, in a window 1280 pixels wide."""
LISTED = 5
"""Regions or trade-offs on the face of a card. The artifact holds them all."""
RUN_IT_AGAIN = "; run it again to resume"


class Cards:
    """The cards of one sample's flow run, and its card on the run of its queue."""

    def __init__(
        self, store: Path, run: UUID, follower: Callable[[], AbstractContextManager[Follower]]
    ) -> None:
        self._store, self._run, self._follower = store, run, follower
        self._shown: dict[tuple[UUID, str], tuple[Any, str]] = {}
        self._drawn, self._draw_after = "", 0.0
        self._findings: Findings | None = None

    @cached_property
    def _top(self) -> FlowRun:
        """The run that was started: that of the queue, if this sample is in one."""
        with get_client(sync_client=True) as client:
            run = client.read_flow_run(self._run)
            if run.parent_task_run_id:
                parent = client.read_task_run(run.parent_task_run_id).flow_run_id
                return client.read_flow_run(parent or run.id)
            return run

    def update(self, link: str | None, *, last: bool) -> None:
        """Where the campaign stands goes out first, so that it never waits for the model."""
        reader = StoreReader(self._store)
        progress = read_progress(reader)
        standing = progress_text(progress, deployed=self._top.deployment_id is not None)
        share = 100 * progress.spent
        self._show(self._run, "progress", "progress", share, as_card(standing))
        for run in {self._run, self._top.id}:
            self._show(run, "live-page", "markdown", *_live_page(link, self._store))
        self._show_in_queue(reader, progress, standing)
        resting = progress.state == "running" and time.monotonic() < self._draw_after
        if (last or not resting) and (current := fingerprint(reader)) != self._drawn:
            self._show_findings()
            self._drawn = current
            self._show_in_queue(reader, progress, standing)

    def _show_findings(self) -> None:
        began = time.process_time()
        with self._follower() as lent:
            follower, findings = refresh_findings(lent)
            reader = follower.reader
            picture = map_png(reader, describe_beliefs(follower, findings))
        self._findings = findings
        self._draw_after = time.monotonic() + (time.process_time() - began) / DUTY
        whole, face = (findings_text(findings, reader, most) for most in (None, LISTED))
        self._show(self._run, "regions", "markdown", as_page(whole), as_card(face))
        image = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
        self._show(self._run, "map", "image", image, f"![The predicted map]({image})")

    def _show_in_queue(self, reader: StoreReader, progress: Progress, standing: list[str]) -> None:
        if self._top.id == self._run:
            return
        whole, face = (
            standing + (findings_text(self._findings, reader, most) if self._findings else [])
            for most in (None, 1)
        )
        key = sample_key(progress.sample or self._store.stem)
        self._show(self._top.id, key, "markdown", as_page(whole), as_card(face))

    def _show(self, run: UUID, key: str, kind: str, data: Any, description: str) -> None:
        """After a Retry the artifact is there already."""
        if self._shown.get((run, key)) == (data, description):
            return
        with get_client(sync_client=True) as client:
            own = ArtifactFilter(flow_run_id=ArtifactFilterFlowRunId(any_=[run]))
            made = [one for one in client.read_artifacts(artifact_filter=own) if one.key == key]
            content = {"data": data, "description": description}
            if made:
                client.update_artifact(made[0].id, ArtifactUpdate(**content))
            else:
                client.create_artifact(
                    ArtifactCreate(key=key, type=kind, flow_run_id=run, **content)
                )
        self._shown[run, key] = data, description


def progress_text(progress: Progress, *, deployed: bool) -> list[str]:
    """Paragraphs. A new run of a deployment may start a new store, so the way on is Retry."""
    detail = progress.detail.replace(RUN_IT_AGAIN, "") if deployed else progress.detail
    named = detail.startswith(progress.state)
    state = detail if named else ": ".join(filter(None, [progress.state, detail]))
    state = state[0].upper() + state[1:]
    front = [state, progress.warning] if progress.state == "failed" else [progress.warning, state]
    left = f", about {progress.seconds_left / 60:.0f} min left" if progress.seconds_left else ""
    count = f"{progress.tally}, {progress.failed} failed{left}"
    unfinished = progress.state in ("failed", "interrupted", "stopped")
    advice = "To resume it, press Retry on the deployment's run." if deployed and unfinished else ""
    return list(filter(None, [*front, count, progress.effort, *map(str, progress.stages), advice]))


def findings_text(findings: Findings, reader: StoreReader, most: int | None = None) -> list[str]:
    """Paragraphs, with at `most` so many trade-offs, and regions or untried recipes."""
    inputs = reader.inputs
    front = [
        f"Trade-off at {describe(inputs, one.point)} (step {one.step}): "
        + ", ".join(map(" ".join, zip(one.values, wording.trade_off_values(one), strict=True)))
        for one in findings.front
    ]
    regions = [
        "Region {} at {}: {} ({}), {} sure; {}".format(
            rank,
            describe(inputs, region.peak),
            *wording.estimate(region),
            wording.size(inputs, region),
        )
        for rank, region in enumerate(findings.regions, 1)
    ]
    paragraphs = [wording.best_line(inputs, best) for best in findings.best]
    untried = [
        f"Untried, {describe(inputs, one.point)}: "
        + ", ".join(
            "{} predicted {} ({})".format(name, *wording.prediction(predicted))
            for name, predicted in one.predicted.items()
        )
        for one in findings.untried
    ]
    components = [
        "Component {}: {}, purest at {}".format(*row)
        for row in wording.components(findings, inputs).rows
    ]
    found = regions or ["No region yet."] if reader.objectives else components
    for listed in (front, untried if findings.recipes else found):
        shown = listed[:most]
        paragraphs += shown
        if len(shown) < len(listed):
            paragraphs.append(f"Open this card for {len(listed) - len(shown)} more.")
    paragraphs += [*findings.caveats, wording.rejected_line(findings)]
    dated = f"As of {wording.built_at(findings)}. After the run, see labscout status."
    return list(filter(None, [*paragraphs, dated]))


def _live_page(link: str | None, store: Path) -> tuple[str, str]:
    """The artifact, and its description."""
    if link:
        return f"[Live page]({link})", as_card(["Open this card for the link."])
    command = ["To see it:", f"labscout watch {shlex.quote(str(store.absolute()))}"]
    return as_page(command), as_card(command)


def sample_key(name: str) -> str:
    """A sample's name in the few characters that a key may hold, and unlike any other's."""
    key = "-".join(re.findall("[a-z0-9]+", name.lower()))
    if key == name and key not in ("", "live-page"):
        return key
    return f"{key or 'sample'}-{zlib.crc32(name.encode()) % 16**4:04x}"


def as_page(paragraphs: list[str]) -> str:
    """Markdown, in which users' words are inert."""
    return "\n\n".join(_inert(" ".join(paragraph.split())) for paragraph in paragraphs)


def as_card(paragraphs: list[str]) -> str:
    """As `as_page`, in lines that fit a card."""
    wrapped = (
        textwrap.wrap(" ".join(text.split()).replace(" = ", "\xa0=\xa0"), WIDTH)
        for text in paragraphs
    )
    gap = "\n\n\xa0\n\n"  # a card leaves no space between paragraphs
    return gap.join("  \n".join(map(_inert, lines)) for lines in wrapped)


def _inert(words: str) -> str:
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", words)
