"""From a campaign file, and the files it names, to the plan of its search."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..common.axis import Axis
from ..common.signals import SPECTRUM
from ..instruments.layout import same_units
from ..search import Survey
from ..spectra import Extractor, SpectralMap, read_image
from .budget import FULL
from .config.schema import CampaignSettings
from .dial import Dial
from .follow import trusted
from .identity import differences, exposure_fact, identity
from .manual.candidates import read_candidates
from .manual.tables import Table, parse, with_labels
from .measurements import from_store, make_features
from .plan import Plan
from .sought import save_sought_components
from .store.columns import EXPOSURE_SHARE
from .store.reader import StoreReader
from .store.side_readings import Backgrounds

TO_VOTE_ON = 30
SEARCH_OPTIONS = {"strategy", "seed", "initial", "constraints", "model", "gate"}


def make_plan(
    settings: CampaignSettings, recorded: SpectralMap | None, before: list[Axis] | None = None
) -> Plan:
    """`before` are the store's inputs so far, whose categories must keep their codes."""
    save_sought_components(settings)
    inputs, candidates, remarks = _space(settings, recorded, before or [])
    arrays = {} if candidates is None else {"candidates": candidates}
    if settings.instrument:
        layout = settings.instrument.layout(recorded)
        layout.check()
        settings.instrument.load_files()
        arrays |= layout.area.as_arrays() if layout.area else {}
    if settings.warm_start:
        points, values = zip(
            *(_earlier(p, settings, inputs) for p in settings.warm_start), strict=True
        )
        arrays |= {"earlier_points": np.vstack(points), "earlier_values": np.vstack(values)}
    extent = None
    if settings.survey:
        arrays["survey"], extent = _survey(settings, recorded, inputs)
    options = settings.model_dump(mode="json", include=SEARCH_OPTIONS)
    for name in ("model", "gate"):  # What the file leaves unsaid is the strategy's to choose.
        if block := getattr(settings, name):
            options[name] = block.model_dump(mode="json", exclude_unset=True)
    budget = Dial.of(settings).budget(settings.budget)
    if settings.wait_for_votes and not settings.initial:
        options["initial"] = min(TO_VOTE_ON, math.ceil(budget.measurements / 3))
    options |= {"components": settings.components} if settings.components else {}
    options |= {"maximize": settings.maximize, "minimize": settings.minimize}
    return Plan(
        inputs, options, settings.outcomes, settings.noise, extent, arrays=arrays, remarks=remarks
    ).within(budget)


def _space(
    settings: CampaignSettings, recorded: SpectralMap | None, before: list[Axis]
) -> tuple[list[Axis], np.ndarray | None, dict[str, list[str]]]:
    if not settings.instrument:
        return read_candidates(settings, before)
    layout, known = settings.instrument.layout(recorded), {a.name: a.categories for a in before}
    axes = [_recoded(axis, known.get(axis.name) or []) for axis in layout.axes]
    summed = {name for limit in settings.constraints for name in limit.sum or ()}
    shares = {n for n, own in settings.instrument.axes.items() if n in summed and not own.scale}
    axes = [replace(a, scale="linear") if a.name in shares and not a.levels else a for a in axes]
    return axes, layout.points, {}


def _recoded(axis: Axis, known: list[str]) -> Axis:
    """An axis whose categories keep their `known` codes. Those it no longer lists are not tried."""
    if not axis.categories:
        return axis
    whole = with_labels(axis, [*known, *axis.categories])
    return replace(whole, levels=[float(parse(whole, label)) for label in axis.categories])


def _earlier(
    path: Path, settings: CampaignSettings, inputs: list[Axis]
) -> tuple[np.ndarray, np.ndarray]:
    """Points and outcomes of earlier results; rows that lack an objective are left out."""
    if path.is_dir():
        points, values = _earlier_campaign(StoreReader(path), settings, inputs)
    else:
        table = Table(path, like=settings.candidates)
        points = table.points(inputs)
        values = np.column_stack([table.numbers(name) for name in settings.outcomes])
    keep = np.isfinite(values[:, : len(settings.objectives)]).all(axis=1)
    return points[keep], values[keep]


def _earlier_campaign(
    reader: StoreReader, settings: CampaignSettings, inputs: list[Axis]
) -> tuple[np.ndarray, np.ndarray]:
    ours, facts = identity(settings, inputs, None), reader.attrs.get("identity", {})
    stored_as = _stored_names(reader, settings)
    scale = {"monitor": ours["monitor"]} | {
        exposure_fact(stored): ours[exposure_fact(name)]
        for name, stored in stored_as.items()
        if exposure_fact(name) in ours
    }
    if changes := differences(facts, scale):
        raise ValueError(f"warm_start: {reader.path} is on another scale: its {changes[0]}.")
    theirs = dict(zip((axis.name for axis in reader.inputs), reader.inputs, strict=True))
    targets = dict(zip(theirs, reader.column("target").T, strict=True))
    keep = trusted(reader) & np.isfinite(list(targets.values())).all(axis=0)
    keep &= reader.shares() >= FULL  # The search would not know how noisy a short one is.
    points = []
    for axis in inputs:
        other = theirs.get(axis.name)
        if other is None or not same_units(other.units, axis.units):
            wanted = f"{axis.name} in {axis.units}" if axis.units else axis.name
            raise ValueError(f"warm_start: {reader.path} has no axis {wanted}.")
        column = targets[axis.name][keep]
        points.append([parse(axis, other.show(v)) for v in column] if axis.categories else column)
    values = {name: reader.column(name) for name in settings.outcomes if name in reader.features}
    values |= _features(reader, settings, stored_as)
    if missing := [name for name in settings.outcomes if name not in values]:
        raise ValueError(f"warm_start: {reader.path} has no feature {missing[0]!r}.")
    return np.array(points).T, np.column_stack([values[name][keep] for name in settings.outcomes])


def _stored_names(reader: StoreReader, settings: CampaignSettings) -> dict[str, str]:
    """Another store's name for each of our signals that it has. A lone one matches the main one."""
    names = {
        name: name
        for name in (*settings.scalars, *settings.used_spectra)
        if name in reader.signals
        and (name in settings.scalars) == (not reader.signals[name].dimensions)
    }
    ours, theirs = settings.main_signal, reader.main_signal
    return {ours: theirs} | names if ours and theirs and SPECTRUM in (ours, theirs) else names


def _features(
    reader: StoreReader, settings: CampaignSettings, stored_as: dict[str, str]
) -> dict[str, np.ndarray]:
    """This campaign's features of another's signals, so that both mean the same."""
    if not stored_as:
        return {}
    features = make_features(settings, {name: reader.signals[s] for name, s in stored_as.items()})
    found = features.extract_all(from_store(settings, reader, range(reader.count), stored_as))
    values = {name: np.full(reader.count, np.nan) for one in found.values() for name in one.values}
    for step, one in found.items():
        for name, value in one.values.items():
            values[name][step] = value
    return values


def _survey(
    settings: CampaignSettings, recorded: SpectralMap | None, inputs: list[Axis]
) -> tuple[np.ndarray, dict[str, tuple[float, float]]]:
    if (given := settings.survey) and given != "recorded":
        if given.results:
            survey = _survey_of(given.results, given.feature, settings, inputs)
            return survey.image, dict(survey.extent)
        return read_image(str(given.image)), given.extent
    if recorded is None or recorded.image is None:
        raise ValueError("survey: `recorded` needs a stand-in whose map has an image.")
    ends = zip(recorded.positions.min(axis=0), recorded.positions.max(axis=0), strict=True)
    pixels = recorded.image.shape[1::-1]
    margins = (
        (float(low), float(high), float(high - low) / (count - 1) / 2)
        for (low, high), count in zip(ends, pixels, strict=True)
    )
    edges = [(low - half, high + half) for low, high, half in margins]
    return recorded.image, dict(zip(recorded.position_names, edges, strict=True))


def _survey_of(
    path: Path, feature: str | None, settings: CampaignSettings, inputs: list[Axis]
) -> Survey:
    """An image of one feature of a store, a map file or a table, on the axes that it shares."""
    name = feature or next(iter(settings.objectives), "")
    if path.is_dir():
        reader = StoreReader(path)
        units, points = {one.name: one.units for one in reader.inputs}, reader.column("target")
        columns = {one: reader.column(one) for one in reader.features}
        if name in settings.features:
            columns |= _features(reader, settings, _stored_names(reader, settings))
        columns = {one: np.where(trusted(reader), cells, np.nan) for one, cells in columns.items()}
    elif path.suffix == ".npz":
        found = SpectralMap.load(path)
        units = dict(zip(found.position_names, found.position_units, strict=True))
        rows = [*map(Extractor(settings.features, found.axis), found.spectra)]
        points = found.positions
        columns = {one: np.array([row.values[one] for row in rows]) for one in settings.features}
    else:
        table, plane = Table(path), [one for one in inputs if not one.categories][:2]
        units, points = {one.name: one.units for one in plane}, table.points(plane)
        columns = {name: table.numbers(name)} if name else {}
    if name not in columns:
        raise ValueError(f"survey: set `feature` to one that {path} has: {', '.join(columns)}.")
    ours = {one.name: one.units for one in inputs if one.high > one.low and not one.categories}
    shared = [one for one in units if one in ours and same_units(units[one], ours[one])][:2]
    if len(shared) < 2:
        raise ValueError(f"survey: {path} needs two of this campaign's axes, in the same units.")
    plane_points = points[:, [list(units).index(one) for one in shared]]
    return Survey.from_points(plane_points, columns[name], shared)


def read_recorded(path: Path) -> SpectralMap:
    """A map file, or the trusted spectra of a store's main signal at their targets."""
    if not path.is_dir():
        return SpectralMap.load(path)
    reader = StoreReader(path)
    axis = reader.spectral_axis()
    if axis is None or axis.values is None:
        raise ValueError(f"{path} holds no spectra, so it cannot stand in for a sample.")
    spectra = reader.spectra()
    signal, backgrounds = str(reader.main_signal), Backgrounds(reader.path)
    for step, share in enumerate(reader.shares(EXPOSURE_SHARE.key(signal)).tolist()):
        spectra[step] = backgrounds.at(step).scaling(signal, share).to_full(spectra[step])
    keep = np.flatnonzero(trusted(reader) & ~np.isnan(spectra).all(axis=1))
    keep = keep[np.argsort(-reader.shares()[keep], kind="stable")]  # A point's first one is served.
    return SpectralMap(
        positions=reader.column("target")[keep],
        position_names=tuple(one.name for one in reader.inputs),
        position_units=tuple(one.units for one in reader.inputs),
        spectra=spectra[keep],
        axis=axis.values,
        axis_name=axis.name,
        axis_units=axis.units,
    )


def recorded_map(settings: CampaignSettings) -> SpectralMap | None:
    """The map that the campaign's stand-in serves, if it has one."""
    source = settings.instrument and (settings.instrument.simulate or settings.instrument.replay)
    return read_recorded(source) if isinstance(source, Path) else None
