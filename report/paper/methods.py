"""A paragraph on how a campaign was measured and analysed, from its own store."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ...campaign.exports.source import Source
from ...campaign.results import wording
from ...campaign.second_look import REASON as SECOND_LOOK
from ...campaign.store.columns import EXPOSURE
from ...campaign.store.reader import FAILED, StoreReader
from ...common.axis import Axis, written_columns
from ...common.numbers import number, percent
from ...search import Search
from ...search.strategies.discover import YeoJohnson
from ..facts import typeset
from .references import cite, numbered

HEADING = "Methods, drafted by labscout"
MOST_NAMED = 4
STRATEGIES = {
    "discover": "labscout's discover strategy, in which a small neural network scores candidates "
    "by their expected progress towards regions not yet found",
    "explore": "labscout's explore strategy, which measures where the most is to be learned about "
    "the whole spectrum",
    "optimize": f"a variant of expected improvement {cite('expected improvement')}",
    "ei": f"expected improvement {cite('expected improvement')}",
    "ucb": "the upper confidence bound",
    "map": "the expected fall in the error of the whole predicted map",
    "threshold": "the doubt about which side of the level a candidate lies on",
    "pareto": f"expected hypervolume improvement {cite('hypervolume')}, as implemented in BoTorch "
    f"{cite('botorch')}",
    "sane": f"labscout's implementation of SANE {cite('sane')}",
    "ballet": f"labscout's variant of BALLET {cite('ballet')}",
}
PLANNED = {"raster": "in raster order", "sobol": "in an order that spreads them evenly"}
BY_HAND = ("requested", "chosen by a person")
"""The reasons that a store gives for a point that no strategy chose."""
KERNELS = {"matern52": "Matérn-5/2", "matern32": "Matérn-3/2", "rbf": "squared-exponential"}
FITS = {
    "map": "its hyperparameters were those of highest posterior density",
    "mcmc": f"its hyperparameters were sampled with the No-U-Turn sampler {cite('nuts')}",
    "deep": "the kernel acted on the output of a neural network that was trained with it",
    "auto": "low-order polynomial terms were added, and the values were evened out by rank",
}


def methods_text(source: Source) -> str:
    """The paragraph, under a heading and above its references."""
    assert source.follower
    search = source.follower.search
    parts = _measuring, _choosing, _modelling, _regions, _components, _stages
    sentences = [sentence for part in parts for sentence in part(source, search) if sentence]
    name = source.reader.attrs.get("name", "")
    return numbered(
        f"{HEADING} for {name}. Check it, and add the instrument.\n\n" + " ".join(sentences)
    )


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def _range(axis: Axis) -> str:
    if axis.categories:
        return f"{axis.name}, {_count(len(axis.levels or axis.categories), 'level')}"
    span = f"{axis.name} from {number(axis.low, 4)} to {number(axis.high, 4)} {typeset(axis.units)}"
    return span.rstrip() + (f" in steps of {number(axis.step, 4)}" if axis.step else "")


def _measuring(source: Source, search: Search) -> Iterator[str]:
    reader, candidates = source.reader, search.space.candidates
    inputs, version = reader.inputs, reader.attrs.get("versions", {}).get("labscout", "")
    places = len(np.unique(reader.column("target"), axis=0))
    among = "" if candidates is None else f" out of {len(candidates):,} candidates"
    few = len(inputs) <= MOST_NAMED and len(written_columns(inputs)) == len(inputs)
    ranges = "; ".join(map(_range, inputs)) if few else _count(len(inputs), "input")
    ranges += ", within the sample's outline" if search.space.area else ""
    origin = reader.attrs.get("identity", {}).get("source", "")
    verb = "record" if origin == "a person" else "make"
    yield (
        f"We used labscout {version} to {verb} {_count(reader.count, 'measurement')} at "
        f"{_count(places, 'point')}{among} ({ranges})."
    )
    if origin.startswith("the "):
        what = "replayed from a recorded map" if "recorded" in origin else "simulated"
        yield f"They were {what}, and not made on an instrument."
    yield _exposures(reader, search)
    if (axis := reader.spectral_axis()) and axis.values is not None:
        ends = f"{number(axis.values.min(), 4)} to {number(axis.values.max(), 4)}"
        span = f", from {ends} {typeset(axis.units)}" if axis.units else ""
        yield f"Each spectrum had {_count(len(axis.values), 'channel')}{span}."
    lost = Counter[str](source.findings.rejected.values())
    lost["failed"] = int((reader.status == FAILED).sum())
    if counts := [f"{count} {why}" for why, count in lost.most_common() if count]:
        yield f"Some were not counted: {_listed(counts)}."


def _exposures(reader: StoreReader, search: Search) -> str:
    seconds = reader.column(EXPOSURE) if EXPOSURE in reader.arrays else np.zeros(0)
    if not len(seconds := seconds[seconds > 0]):
        return ""
    low, high = number(seconds.min(), 3), number(seconds.max(), 3)
    if short := int((~search.evidence().full).sum()):
        return (
            f"Exposures lasted {low} to {high} s; the {short:,} that were shorter than the full "
            "one were scaled to it and given their larger noise."
        )
    return f"Each exposure lasted {low if low == high else f'{low} to {high}'} s."


def _definition(reader: StoreReader, name: str) -> str:
    """What a feature is, in brackets; empty if only its own code or a person knows."""
    settings: dict[str, Any] = reader.attrs.get("feature_settings", {}).get(name, {})
    kind, signal = settings.get("kind"), reader.signals.get(settings.get("of") or "spectrum")
    signal = signal or reader.signals.get(reader.main_signal or "")
    if kind == "ratio":
        return f" (the ratio of {settings['numerator']} to {settings['denominator']})"
    if kind not in ("band", "peak", "loop_area"):
        return ""
    what = "area of the loop" if kind == "loop_area" else settings["measure"]
    what += " of the spectrum" if kind == "band" else ""
    what += f" of the {'dip' if settings.get('dip') else 'peak'}" if kind == "peak" else ""
    if span := settings.get("range"):
        units = typeset(signal.axis.units) if signal and signal.axis else ""
        what += f" from {number(min(span))} to {number(max(span))} {units}".rstrip()
    baselines = {"linear": "a linear baseline", "arpls": f"an arPLS baseline {cite('arpls')}"}
    less = baselines.get(settings.get("baseline") or "")
    return f" (the {what}{f', less {less}' if less else ''})"


def _choosing(source: Source, search: Search) -> Iterator[str]:
    reader, kind = source.reader, source.reader.attrs.get("strategy", "")
    goals = [
        f"{'high' if sign > 0 else 'low'} values of {name}{_definition(reader, name)}"
        for name, sign in reader.objectives.items()
    ]
    if goals:
        yield f"The campaign sought {_listed(goals)}."
    reasons = reader.column("reason").tolist()
    first = sum(reason.startswith("initial design") for reason in reasons)
    asked = sum(reason in BY_HAND for reason in reasons)
    if asked == reader.count:
        yield "A person chose every point."
    elif search.strategy.planned:
        yield f"The points were taken {PLANNED.get(kind, f'as the strategy {kind} plans them')}."
    elif first + asked < reader.count:
        start = (
            f"After an initial design of {_count(first, 'point')}, points" if first else "Points"
        )
        yield f"{start} were chosen by {STRATEGIES.get(kind, f'the strategy {kind}')}."
    else:
        yield "The campaign did not get past its initial design, which no model chose."
    if 0 < asked < reader.count:
        yield f"A person chose {_count(asked, 'point')}."
    if looks := sum(reason.startswith(SECOND_LOOK) for reason in reasons):
        yield f"It took {_count(looks, 'measurement')} to tell narrow lines from cosmic rays."
    if len(reader.attrs.get("campaign_file_history", [])) > 1:
        yield "The settings were edited during the campaign, and these are the last."


def _modelling(source: Source, search: Search) -> Iterator[str]:
    if not source.reader.objectives:
        yield "The model was also given a survey image." * bool(search.problem.survey)
        return
    model, earlier = search.problem.model, search.evidence().warm
    how = [FITS.get(getattr(model.fit, "kind", "map"), "it was fitted by a custom method")]
    if isinstance(model.fit.warp(np.array([0.0, 1.0, 3.0])), YeoJohnson):
        how.append(f"the values were Yeo-Johnson transformed {cite('yeo-johnson')}")
    yield (
        f"Predictions of {_listed(list(search.problem.outcomes))} and their standard deviations "
        f"come from a Gaussian process {cite('gaussian process')} with a {KERNELS[model.kernel]} "
        f"kernel; {', and '.join(how)}."
    )
    given = ["a survey image"] * bool(search.problem.survey)
    if given := given + [_count(earlier, "earlier result")] * bool(earlier):
        yield f"It was also given {_listed(given)}."
    if evidence := source.findings.evidence:
        yield (
            f"When each of {len(evidence.steps):,} results was predicted from the others, "
            f"{evidence.held:.0%} lay within their 95% interval."
        )


def _regions(source: Source, _: Search) -> Iterator[str]:
    findings, inputs = source.findings, source.reader.inputs
    if findings.stands_out is False:
        yield "Nothing stood out from the noise."
    elif regions := findings.regions:
        chances = sorted(region.probability for region in regions)
        ends = " to ".join(dict.fromkeys(map(percent, (chances[0], chances[-1]))))
        yield f"The model shows {_count(len(regions), 'region')}, with a probability of {ends}."
        yield typeset(findings.unfound_line(inputs))


def _components(source: Source, search: Search) -> Iterator[str]:
    found, cube = source.findings.components, search.cube()
    if cube is None or len(found) < 2:
        return
    assert source.follower
    chosen = "as many as was set" if source.follower.plan.options.get("components") else ""
    shares = _listed([wording.share(one.share) for one in found])
    yield (
        f"The {len(cube.steps):,} usable spectra were unmixed into {len(found)} components "
        f"({chosen or 'a number chosen from the data'}) by a variant of successive projection "
        f"{cite('successive projection')}, with amounts by non-negative least squares "
        f"{cite('nnls')}; their shares of the signal were {shares}."
    )
    if any(one.shifts for one in found):
        yield "Spectra that differed only by a shift of their lines counted as one component."
    if misfits := len(source.findings.misfits):
        yield f"No mixture of them explained {misfits} of the spectra."
    yield (
        f"Their maps, and the {len(cube.basis)} principal components from which unmeasured spectra "
        f"are predicted, were interpolated by Gaussian processes {cite('gaussian process')}."
    )


def _stages(source: Source, _: Search) -> Iterator[str]:
    counts = Counter[str]()
    for stage in source.findings.follow_ups:
        counts[stage.title] += stage.measured
    if made := [f"{title} ({_count(n, 'measurement')})" for title, n in counts.items() if n]:
        yield f"The campaign was followed up by measuring {'; then '.join(made)}."
