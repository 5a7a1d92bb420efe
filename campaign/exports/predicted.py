"""The parts of the results that cover the whole sample: the maps and the cube.

Their values are worked out when they are indexed, so that neither has to fit in memory.
"""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
import xarray

from ...common.area import Polygon
from ...search import Search
from ...search.cube.cube import Cube
from ..store.lazy import lazy_array
from .builder import Builder
from .found import add_channels
from .layout import lay_out
from .source import Source
from .units import ARBITRARY, feature_units

POINTS_AT_ONCE, VALUES_AT_ONCE = 16_384, 8_000_000

Model = Callable[[np.ndarray], np.ndarray]
"""From points, (m, inputs), to some numbers for each, (m, k)."""


def _amounts_and_phases(cube: Cube, points: np.ndarray) -> np.ndarray:
    """Each component's amount, then each one's standard deviation, the phase and its doubt."""
    strongest, doubt = cube.phases(points, amounts := cube.amounts(points))
    return np.column_stack([*amounts, strongest + 1, doubt])


class Predictions:
    """The maps and the cube of a source that has a follower."""

    def __init__(self, source: Source, count: int | None = None) -> None:
        """About `count` points stand for continuous ranges."""
        assert source.follower is not None
        self._reader, self._findings = source.reader, source.findings
        self._search = search = source.follower.search
        evidence, rejected = search.evidence(), source.findings.rejected
        limited = [step for step, why in rejected.items() if why == "outside the limits"]
        steps = np.union1d(source.findings.sound(source.reader), limited).astype(int)
        self._steps = steps[steps < search.steps]
        """The measurements that the models were given."""
        rows = evidence.warm + self._steps
        self._points, self._shares = evidence.points[rows], evidence.shares[rows]
        planned, self._full = evidence.planned[rows], evidence.full[rows]
        self._layout = lay_out(
            source.follower.plan,
            search.space,
            planned,
            recipes=source.findings.recipes,
            count=count,
        )
        self._places = self._layout.locate(planned)

    def _begin(self, description: str) -> tuple[Builder, tuple[str, ...]]:
        """A dataset with the coordinates, the masks among them."""
        layout, built = self._layout, Builder(self._reader.inputs, description)
        dims = layout.describe(built)

        def mask(places: np.ndarray) -> np.ndarray:
            marks = np.zeros(len(layout.inside), bool)
            marks[places[places >= 0]] = True
            return marks.reshape(layout.shape)

        meaning = "whether a measurement that counts was made here"
        built.attrs["mask"] = built.label("measured", dims, mask(self._places), long_name=meaning)
        if not self._full.all():
            meaning = "whether one with a full exposure was made here"
            built.label("measured_in_full", dims, mask(self._places[self._full]), long_name=meaning)
        if not layout.inside.all():
            inside, meaning = layout.inside.reshape(layout.shape), "whether this is on the sample"
            built.attrs["inside"] = built.label("inside", dims, inside, long_name=meaning)
        return built, dims

    def _evaluate(self, model: Model, numbers: np.ndarray, width: int, dtype: type) -> np.ndarray:
        """A model's numbers at some of the layout's points; NaN outside the sample."""
        values = np.full((len(numbers), width), np.nan, dtype)
        inside = np.flatnonzero(self._layout.inside[numbers])
        for start in range(0, len(inside), POINTS_AT_ONCE):
            rows = inside[start : start + POINTS_AT_ONCE]
            values[rows] = model(self._layout.points(numbers[rows]))
        return values

    def _maps_of(self, model: Model, width: int) -> list[object]:
        """A lazy map of each of a model's columns. They share the work on the latest points."""
        latest = [np.zeros(0, int), np.zeros((0, width))]

        def column(number: int) -> object:
            def read(numbers: np.ndarray) -> np.ndarray:
                known, values = latest
                if not np.array_equal(numbers, known):
                    values = self._evaluate(model, numbers, width, float)
                    latest[:] = numbers, values
                return values[:, number]

            return lazy_array(self._layout.shape, (), float, read)

        return [column(number) for number in range(width)]

    def _measured_map(self, feature: str) -> object:
        """The mean at each measured point, in which an exposure weighs as much as it is long."""
        values = self._reader.column(feature)[self._steps]
        kept = np.isfinite(values) & (self._places >= 0)
        places, group = np.unique(self._places[kept], return_inverse=True)
        shares = self._shares[kept]
        means = np.bincount(group, shares * values[kept]) / np.bincount(group, shares)

        def read(numbers: np.ndarray) -> np.ndarray:
            found, known = np.full(len(numbers), np.nan), np.isin(numbers, places)
            found[known] = means[np.searchsorted(places, numbers[known])]
            return found

        return lazy_array(self._layout.shape, (), float, read)

    def _feature_model(self, feature: str) -> Model:
        """The search's own model if it has one, else the cube's, else one made for the purpose."""
        search, values = self._search, self._reader.column(feature)
        if feature in search.problem.outcomes:
            return lambda points: np.column_stack(search.predict(points, feature, noise=False))
        if cube := search.cube():
            return lambda points: np.hstack(cube.interpolate(values[:, None], points))

        @cache
        def other() -> Search:
            made, known = Search(search.space, "map"), np.isfinite(values[self._steps])
            if known.any():
                made.warm_start(self._points[known], values[self._steps][known])
            return made.for_results()

        return lambda points: np.column_stack(other().predict(points, noise=False))

    def _region_numbers(self, points: np.ndarray) -> np.ndarray:
        numbers, names = np.zeros((len(points), 1)), ("first", "second")
        for number, region in enumerate(self._findings.regions, 1):
            rings = [Polygon(names, ring).holds(points, names) for ring in region.outline]
            numbers[np.sum(rings, axis=0, dtype=int) % 2 == 1] = number
        return numbers

    def maps(self, cube: Cube | None) -> xarray.Dataset | None:
        """The map of every feature, and of the components of `cube`, with their uncertainty."""
        reader, features = self._reader, [*self._reader.objectives, *self._reader.features]
        built, dims = self._begin(
            "Whatever is named `predicted` is a model's estimate, at measured points too, and "
            "`_sd` is its standard deviation. A `measured_` map is NaN where nothing was measured."
        )

        def add(name: str, title: str, mean: object, sd: object, units: str = "") -> None:
            said = {"long_name": f"predicted {title}", "units": units}
            own = built.add(f"predicted_{name}", dims, mean, "predicted", **said)
            said["long_name"] = f"standard deviation of predicted {title}"
            doubt = built.add(f"predicted_{name}_sd", dims, sd, "predicted", **said)
            built.variables[own].attrs["uncertainty"] = doubt

        for name in dict.fromkeys(features):
            units = feature_units(reader, name)
            mean, sd = self._maps_of(self._feature_model(name), 2)
            add(name, name, mean, sd, units)
            said = {"long_name": f"measured {name}", "units": units}
            built.add(f"measured_{name}", dims, self._measured_map(name), "measured", **said)
        if cube is not None:
            count = len(cube.components)
            *own, phase, doubt = self._maps_of(partial(_amounts_and_phases, cube), 2 * count + 2)
            for n in range(count):
                add(f"component_{n + 1}", f"amount of component {n + 1}", own[n], own[count + n])
            if count > 1:
                meaning = "predicted strongest component"
                built.add("predicted_phase", dims, phase, "predicted", long_name=meaning)
                meaning = "chance that another than the predicted component is the strongest"
                built.add("predicted_phase_doubt", dims, doubt, "predicted", long_name=meaning)
        if any(region.outline for region in self._findings.regions):
            (numbers,), meaning = self._maps_of(self._region_numbers, 1), "predicted region, or 0"
            built.add("predicted_region", dims, numbers, "predicted", long_name=meaning)
        return built.dataset() if built.variables else None

    def cube(self, cube: Cube) -> xarray.Dataset:
        """The predicted spectrum at every point."""
        built, dims = self._begin(
            "Every spectrum is a model's estimate of the corrected one, at measured points too."
        )
        channel, count = add_channels(built, self._reader), len(cube.mean)

        def read(numbers: np.ndarray) -> np.ndarray:
            return self._evaluate(cube.reconstruct, numbers, count, np.float32)

        at_once = 1 + VALUES_AT_ONCE // count
        spectra = lazy_array(self._layout.shape, (count,), np.float32, read, at_once)
        said = {"long_name": "predicted spectrum", "units": ARBITRARY}
        built.add("predicted_spectrum", (*dims, channel), spectra, "predicted", **said)
        return built.dataset()
