"""Create or resume a campaign's store, and bring it into line with the campaign file."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

from ..instruments import spectral_axis
from .campaign import Campaign
from .events import read_log
from .identity import identity, refuse_changes, refuse_other_axis
from .maps import recorded_map
from .names import nearest
from .plan import Plan
from .planning import make_extractor, make_plan
from .record import Record, bound_column
from .schema import Settings
from .store import Store, create, locked

PACKAGES = ("labscout", "botorch", "numpy", "prefect", "pyepics", "scipy", "torch", "zarr")
UNIX_TIME = {"units": "seconds since 1970-01-01"}


@contextmanager
def open_campaign(settings: Settings) -> Iterator[Campaign]:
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
    with locked(path), closing(Store(path)) as store:
        record = Record(path)
        begun = record.count or any(event.kind == "suggestion" for _, event in read_log(path))
        if begun and any(one.categories for one in plan.inputs):
            plan = make_plan(settings, recorded, record.inputs)
        known = record.attrs["identity"] if begun else {}
        facts = identity(settings, plan.inputs, recorded)
        refuse_other_axis(path, record.spectral_axis(), axis)
        refuse_changes(path, known, facts)
        _refuse_damage(record, store)
        _refuse_untold(record, settings)
        with suppress(ValueError):  # Until the stage is asked, it is as fast as it was.
            plan = replace(plan, travel=Plan.load(path).travel)
        campaign = Campaign(settings, plan, record, store, known | facts, recorded)

        store.recover(record)
        _declare_columns(store, settings, plan)
        record = record.reopened()
        campaign.extract_stored(record)
        plan.save(path)
        store.publish(**_attributes(campaign, record))
        campaign.damage = record.damage_report()
        yield campaign


def _refuse_damage(record: Record, store: Store) -> None:
    """A lost spectrum costs one measurement; without the other columns no replay is possible."""
    for name, array in record.arrays.items():
        if record.count and name not in store.arrays:
            record.damage[f"{array.path}/zarr.json"] = range(record.count)
        elif array.chunks[0] > 1 and name not in ("axis", "spectral_axis"):
            record.column(name)
    if record.damage:
        raise ValueError(
            f"{record.damage_report()}, so the campaign cannot be resumed. The rest is still "
            f"readable: restore the file from a backup, or run with --new and "
            f"`warm_start: {record.path.name}`."
        )


def _refuse_untold(record: Record, settings: Settings) -> None:
    """A result that people tell cannot be computed for the rows that lack it."""
    for name in settings.outcomes:
        if record.count and name not in settings.features and name not in record.arrays:
            raise ValueError(
                f"{record.path} was never told {name!r}{nearest(name, record.features)}"
            )


def _declare_columns(store: Store, settings: Settings, plan: Plan) -> None:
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


def _attributes(campaign: Campaign, record: Record) -> dict[str, Any]:
    settings, features = campaign.settings, campaign.settings.features
    history = record.attrs.get("campaign_file_history", [])
    if not history or history[-1]["text"] != settings.text:
        history.append({"from_step": record.count, "text": settings.text})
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
