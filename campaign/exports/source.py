"""A store at one moment, with what has been found in it."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ..results.findings import Findings, read_findings, refresh_findings
from ..results.follow_ups import FollowUp
from ..store.reader import StoreReader

if TYPE_CHECKING:
    from ..follow import Follower


@dataclass(frozen=True)
class Source:
    """What results are made from. Without a `follower`, nothing can be predicted."""

    reader: StoreReader
    findings: Findings
    follower: "Follower | None" = None
    stage: FollowUp | None = None
    """For a store of a follow-up stage, what its campaign says of it."""


def read_source(store: Path, *, predicting: bool) -> Source:
    """Replay the store if `predicting`. Should that fail, the findings' caveats say why."""
    reader = StoreReader(store)
    if predicting and reader.count:
        from ..follow import Follower

        try:
            return source_of(Follower(store))
        except ValueError:
            return Source(reader, read_findings(reader))
    return Source(reader, read_findings(reader))


def source_of(follower: "Follower") -> Source:
    """The source of a store that has been replayed already."""
    follower, findings = refresh_findings(follower)
    return Source(follower.reader, findings, follower if findings.modelled else None)


def stage_source(campaign: Source, stage: FollowUp, *, predicting: bool) -> Source:
    """One store of a stage. Only one that lies `around` a place covers an area to predict.

    Regions and components of its own would be taken for the campaign's, so it has none.
    """
    path = campaign.reader.path / stage.path
    if stage.kind == "points":
        return Source(StoreReader(path), Findings(rejected=stage.rejected), stage=stage)
    own = read_source(path, predicting=predicting)
    findings = own.findings.model_copy(update={"regions": [], "components": [], "caveats": []})
    return Source(own.reader, findings, own.follower, stage)


def find_stage(campaign: Source, number: int, place: int | None) -> FollowUp:
    """The one store of a stage that is meant, if it holds a measurement."""
    begun = [one for one in campaign.findings.follow_ups if one.measured]
    meant = [one for one in begun if one.stage == number and place in (None, one.place)]
    if len(meant) == 1:
        return meant[0]
    if not begun:
        raise ValueError(f"{campaign.reader.path} has no follow-up stage with a measurement.")
    choices = (f"--stage {one.stage}" + f" --place {one.place}" * bool(one.place) for one in begun)
    raise ValueError(f"Choose one of the stages' stores: {'; '.join(choices)}.")
