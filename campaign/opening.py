"""Create or resume a campaign's store, and bring it into line with the campaign file."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import asdict, replace
from importlib.metadata import version
from typing import Any

from ..common.spelling import nearest
from ..instruments import describe
from ..spectra import SpectralMap
from .build import make_plan, recorded_map
from .campaign import Campaign
from .config.schema import CampaignSettings
from .derived import DerivedColumns
from .dial import Dial
from .identity import identity, is_begun, refuse_changes, refuse_other_signals, stored_identity
from .measurements import make_features
from .measuring_checks import check_plan, refuse_unfit_rows
from .migration import fill_new_columns
from .plan import Plan
from .stages.checking import outline, stage_problems
from .store.columns import COLUMNS, bound_column
from .store.reader import FORMAT, StoreReader, dimensions, has_row_chunks
from .store.writer import StoreWriter, create, locked

PACKAGES = ("labscout", "botorch", "numpy", "prefect", "pyepics", "scipy", "torch", "zarr")


@contextmanager
def open_campaign(
    settings: CampaignSettings,
    planner: Callable[[CampaignSettings, SpectralMap | None], Plan] = make_plan,
    kind: Callable[..., Campaign] = Campaign,
) -> Iterator[Campaign]:
    """Hold the campaign's store, as its only writer.

    A mistake in the settings, or a change that the store cannot take, is refused with no write.
    """
    recorded, path = recorded_map(settings), settings.store
    plan = planner(settings, recorded)
    if planner is make_plan:  # A stage has the settings of a campaign that passed.
        check_plan(settings, plan)
    if problems := stage_problems(settings, plan):
        raise ValueError("\n".join(problems))
    stand_in = settings.instrument if settings.instrument and settings.instrument.stand_in else None
    signals = describe(stand_in, recorded) if stand_in else {}
    make_features(settings, signals)
    create(path)
    with locked(path), closing(StoreWriter(path)) as store:
        reader = StoreReader(path)
        if (begun := is_begun(reader)) and settings.is_manual:
            plan = make_plan(settings, recorded, reader.inputs)
        known = stored_identity(reader) if begun else {}
        facts = identity(settings, plan.inputs, recorded)
        refuse_other_signals(path, reader.signals, signals)
        refuse_changes(path, known, facts)
        _refuse_damage(reader, store)
        _refuse_untold(reader, settings)
        refuse_unfit_rows(settings, reader)
        budget = Dial.of(settings, known).budget(settings.budget)
        plan = plan.within(budget)
        with suppress(ValueError):  # Until the stage is asked, it is as fast as it was.
            plan = replace(plan, travel=Plan.load(path).travel)
        make_features(settings, reader.signals)

        store.recover(reader)
        store.grow(min(budget.measurements, plan.most_steps))
        _declare_columns(store, settings, plan)
        derived = DerivedColumns(settings, store)
        derived.declare(reader.signals)
        reader = reader.reopened()
        fill_new_columns(store, reader)
        derived.refresh(reader)
        plan.save(path)
        campaign = kind(settings, plan, reader, store, derived, known | facts, recorded)
        store.publish(**_attributes(campaign, reader))
        if (reader.format, reader.main_signal) != (FORMAT, reader.reopened().main_signal):
            plan.save(path)  # Whatever follows the store starts over, with the new spectra.
        yield campaign


def _refuse_damage(reader: StoreReader, store: StoreWriter) -> None:
    """A lost spectrum costs one measurement; without the other columns no replay is possible."""
    for name, array in reader.arrays.items():
        if reader.count and name not in store.arrays:
            reader.damage[f"{array.path}/zarr.json"] = range(reader.count)
        elif dimensions(array)[:1] == ["step"] and not has_row_chunks(array):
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
    if "axis" not in store.arrays:
        store.constant("axis", "axis", [axis.name for axis in plan.inputs], str)
    # Users' columns come first, so that they have their names and the store's own give way.
    for name in (*settings.logged, *settings.scalars, *settings.results):
        store.declare(name, float)
    for name in settings.results:
        store.declare(bound_column(name), bool)
    units = [axis.units for axis in plan.inputs]
    for column in COLUMNS:
        if column.by_axis:
            store.declare(column.key, column.dtype, {"axis": len(units)}, axis_units=units)
        else:
            store.declare(column.key, column.dtype, **column.attrs)
    store.publish()


def _attributes(campaign: Campaign, reader: StoreReader) -> dict[str, Any]:
    settings = campaign.settings
    history = reader.attrs.get("campaign_file_history", [])
    if not history or history[-1]["text"] != settings.text:
        history.append({"from_step": reader.count, "text": settings.text})
    limits = (one for one in settings.constraints if one.feature)
    return {
        "labscout_format": FORMAT,
        "name": settings.name,
        "then": outline(settings, campaign.plan),
        "sample": settings.sample,
        "campaign_file": settings.text,
        "campaign_file_history": history,
        "versions": {package: version(package) for package in PACKAGES},
        "identity": campaign.identity,
        "inputs": [asdict(axis) for axis in campaign.plan.inputs],
        "features": settings.results,
        "feature_settings": settings.feature_definitions,
        "spans": settings.spans,
        "signals": list(settings.signals),
        "main_signal": settings.main_signal,
        "logged": settings.logged,
        "objectives": settings.objectives,
        "limits": [[one.feature, one.above, one.below] for one in limits],
        "strategy": campaign.plan.options["strategy"]["kind"],
        **campaign.budget.attributes(),
    }
