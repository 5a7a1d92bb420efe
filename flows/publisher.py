"""The process that keeps a flow run's artifacts up to date and serves its live page.

Arguments: the store and the flow run's id. It reads the store, as anyone could.
"""

import base64
import os
import re
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.actions import ArtifactCreate, ArtifactUpdate
from prefect.client.schemas.filters import ArtifactFilter, ArtifactFilterFlowRunId

from ..campaign.follow import Follower
from ..campaign.record import Record, describe
from ..campaign.status import Status, read_status
from ..report.figures import map_png
from ..report.live import LivePage

DUTY = 0.05
"""The share of the time that may go to drawing."""


class Artifacts:
    """A flow run's artifacts, each made once and then updated in place, also after a retry."""

    def __init__(self, run: UUID) -> None:
        self._run, self._shown = run, {}

    def show(self, key: str, kind: str, data: Any, description: str) -> None:
        """The run's page shows only the description, so that holds the gist."""
        if self._shown.get(key) == (data, description):
            return
        with get_client(sync_client=True) as client:
            own = ArtifactFilter(flow_run_id=ArtifactFilterFlowRunId(any_=[self._run]))
            made = [one for one in client.read_artifacts(artifact_filter=own) if one.key == key]
            if made:
                client.update_artifact(
                    made[0].id, ArtifactUpdate(data=data, description=description)
                )
            else:
                client.create_artifact(
                    ArtifactCreate(
                        key=key,
                        type=kind,
                        data=data,
                        description=description,
                        flow_run_id=self._run,
                    )
                )
        self._shown[key] = data, description


def as_text(words: str) -> str:
    """Users' words, made inert in Markdown."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(words.split()))


def progress_note(status: Status, link: str | None) -> str:
    left = f", about {status.seconds_left / 60:.0f} min left" if status.seconds_left else ""
    lines = [
        f"**{status.state.capitalize()}**: {status.measured} of {status.budget} measured, "
        f"{status.failed} failed{left}.",
        as_text(status.detail[:1].upper() + status.detail[1:]),
        f"[Live page]({link})" if link else as_text(f"To see it: labscout watch {status.store}"),
    ]
    return "\n\n".join(filter(None, lines))


def regions_list(follower: Follower) -> str:
    lines = [
        f"**{rank}.** {as_text(describe(follower.plan.inputs, one.peak))}: {one.value:.4g} "
        f"({one.interval[0]:.4g} to {one.interval[1]:.4g}), {one.probability:.0%} sure"
        for rank, one in enumerate(follower.search.regions()[:10], 1)
    ]
    return "\n\n".join(lines) or "No region yet."


def main(store: Path, run: UUID) -> None:
    os.nice(10)
    ended = threading.Event()
    threading.Thread(target=lambda: (sys.stdin.read(), ended.set()), daemon=True).start()
    artifacts, drawn, draw_after, last = Artifacts(run), -1, 0.0, False
    with LivePage(store) as page:
        if not ended.is_set():
            print(f"Live page: {page.url}", flush=True)
        while not last:
            last = ended.is_set()
            with suppress(Exception):  # The server may be away; the next round tries again.
                status = read_status(Record(store))
                note = progress_note(status, None if last else page.url)
                artifacts.show("progress", "progress", 100 * status.measured / status.budget, note)
                if status.measured != drawn and (last or time.monotonic() > draw_after):
                    began = time.process_time()
                    with page.follower() as follower:
                        regions, picture = regions_list(follower), map_png(follower)
                    image = f"data:image/png;base64,{base64.b64encode(picture).decode()}"
                    artifacts.show("regions", "markdown", regions, regions)
                    artifacts.show("map", "image", image, f"![The predicted map]({image})")
                    drawn = status.measured
                    draw_after = time.monotonic() + (time.process_time() - began) / DUTY
            ended.wait(2)


if __name__ == "__main__":
    main(Path(sys.argv[1]), UUID(sys.argv[2]))
