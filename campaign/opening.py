"""Create or resume a campaign's store, and bring it into line with the campaign file."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

from ..common.spelling import nearest
from ..instruments import spectral_axis
from .build import make_extractor, make_plan, recorded_map
from .campaign import Campaign
from .config.schema import CampaignSettings
from .events import read_log
from .identity import identity, refuse_changes, refuse_other_axis
from .plan import Plan
from .store.reader import StoreReader, bound_column
from .store.writer import StoreWriter, create, locked

PACKAGES = ("labscout", "botorch", "numpy", "prefect", "pyepics", "scipy", "torch", "zarr")
UNIX_TIME = {"units": "seconds since 1970-01-01"}


@contextmanager
def open_campaign(settings: CampaignSettings) -> Iterator[Campaign]:
    """Hold the campaign's store, as its only writer.

    A mistake in the settings, or a change that the store cannot take, is refused with no write.
    """
    recorded, path = recorded_map(settings), settings.store
    plan = make_plan(settings, recorded)
    plan.search()
    stand_in = settings.instrument if settings.instrument and settings.instrument.stand_in else None
    axis = spectral_axis(stand_in, recorded) if stand_in else None
    if axis is not None:
        make_extractor(settings, axis)
    create(path)
    with locked(path), closing(StoreWriter(path)) as store:
        reader = StoreReader(path)
        begun = reader.count or any(event.kind == "suggestion" for _, event in read_log(path))
        if begun and any(one.categories for one in plan.inputs):
            plan = make_plan(settings, recorded, reader.inputs)
        known = reader.attrs["identity"] if begun else {}
        facts = identity(settings, plan.inputs, recorded)
        refuse_other_axis(path, reader.spectral_axis(), axis)
        refuse_changes(path, known, facts)
        _refuse_damage(reader, store)
        _refuse_untold(reader, settings)
        with suppress(ValueError):  # Until the stage is asked, it is as fast as it was.
            plan = replace(plan, travel=Plan.load(path).travel)
        campaign = Campaign(settings, plan, reader, store, known | facts, recorded)

        store.recover(reader)
        _declare_columns(store, settings, plan)
        reader = reader.reopened()
        campaign.extract_stored(reader)
        plan.save(path)
        store.publish(**_attributes(campaign, reader))
        campaign.damage = reader.damage_report()
        yield campaign


def _refuse_damage(reader: StoreReader, store: StoreWriter) -> None:
    """A lost spectrum costs one measurement; without the other columns no replay is possible."""
    for name, array in reader.arrays.items():
        if reader.count and name not in store.arrays:
            reader.damage[f"{array.path}/zarr.json"] = range(reader.count)
        elif array.chunks[0] > 1 and name not in ("axis", "spectral_axis"):
            reader.column(name)
    if reader.damage:
        raise ValueError(
            f"{reader.damage_report()}, so the campaign cannot be resumed. The rest is still "
            f"readable: restore the file from a backup, or run with --new and "
            f"`warm_start: {reader.path.name}`."
        )


def _refuse_untold(reader: StoreReader, settings: CampaignSettings) -> None:
    """A result that people tell cannot be computed for the rows that lack it."""
    for name in settings.outcomes:
        if reader.count and name not in settings.features and name not in reader.arrays:
            raise ValueError(
                f"{reader.path} was never told {name!r}{nearest(name, reader.features)}"
            )


def _declare_columns(store: StoreWriter, settings: CampaignSettings, plan: Plan) -> None:
    store.grow(settings.budget)
    if "axis" not in store.arrays:
        store.constant("axis", "axis", [axis.name for axis in plan.inputs], str)
    units = [axis.units for axis in plan.inputs]
    for name in ("target", "position"):
        store.declare(name, float, ("axis", len(units)), axis_units=units)
    for name in ("started", "ended"):
        store.declare(name, float, **UNIX_TIME)
    for name in ("reason", "problem"):
        store.declare(name, str)
    for name in ("interest", "monitor", "live_share", "measuring_time", *settings.logged):
        store.declare(name, float)
    for name in settings.results:
        store.declare(name, float)
        store.declare(bound_column(name), bool)
    store.publish()


def _attributes(campaign: Campaign, reader: StoreReader) -> dict[str, Any]:
    settings, features = campaign.settings, campaign.settings.features
    history = reader.attrs.get("campaign_file_history", [])
    if not history or history[-1]["text"] != settings.text:
        history.append({"from_step": reader.count, "text": settings.text})
    limits = (one for one in settings.constraints if one.feature)
    return {
        "name": settings.name,
        "sample": settings.sample,
        "campaign_file": settings.text,
        "campaign_file_history": history,
        "versions": {package: version(package) for package in PACKAGES},
        "identity": campaign.identity,
        "inputs": [asdict(axis) for axis in campaign.plan.inputs],
        "features": settings.results,
        "feature_settings": {name: one.model_dump(mode="json") for name, one in features.items()},
        "spans": {name: one.span for name, one in features.items() if one.span},
        "logged": settings.logged,
        "objectives": settings.objectives,
        "limits": [[one.feature, one.above, one.below] for one in limits],
        "strategy": campaign.plan.options["strategy"]["kind"],
        "budget": settings.budget,
    }
