"""A campaign with a spectrometer, a camera and a scalar, whose readings the test itself makes."""

import numpy as np

from labscout.common.signals import Signal, SpectralAxis
from labscout.instruments import Reading
from rig import write_campaign

SHIFT = SpectralAxis(np.linspace(99, 0, 100), "shift", "cm-1")
INSTRUMENT = {
    "axes": {name: {"motor": f"LAB:{name}", "range": [0, 7], "step": 1} for name in "xy"},
    "detectors": {
        "spec": {"kind": "waveform", "trigger": "LAB:Go", "data": "LAB:Counts"},
        "cam": {"kind": "area_detector", "camera": "LAB:cam1:", "plugin": "LAB:image1:"},
        "i0": {"kind": "scalar", "pv": "LAB:I0"},
    },
}
FEATURES = {
    "a": {"kind": "band", "of": "spec", "range": [25, 35]},
    "ring": {"kind": "band", "of": "cam", "range": [10, 12], "despike": False},
    "both": {"kind": "ratio", "numerator": "ring", "denominator": "a"},
    "share": {"kind": "ratio", "numerator": "a", "denominator": "i0"},
}


def write_station(folder, **changes):
    return write_campaign(folder, **{"instrument": INSTRUMENT, "features": FEATURES} | changes)


def reading_at(point, exposure=0.5):
    """The same for the same point. The band is brightest at (2, 5)."""
    rng = np.random.default_rng([int(value) for value in point])
    height = 1000 * np.exp(-np.sum((np.asarray(point) - (2, 5)) ** 2) / 8)
    counts = rng.poisson(100 + height * np.exp(-(((SHIFT.values - 30) / 5) ** 2))).astype("int32")
    frame = rng.poisson(3 + point[0], (16, 24)).astype("uint16")
    signals = {
        "spec": Signal(counts, SHIFT, "counts", counts >= 1000, live=0.8),
        "cam": Signal(frame, saturated=np.zeros(24, bool)),
        "i0": Signal(np.array(10.0 + point[1]), units="nA"),
    }
    return Reading(np.asarray(point, float), signals, exposure, 1e9, 1e9 + 1, monitor=2.0)


def measure(campaign, steps, read=reading_at):
    """Take some steps as the loop does. A reading of None fails its step."""
    for _ in range(steps):
        campaign.take_inbox()
        pick = campaign.search.ask()
        campaign.begin_step(pick.point, pick.reason)
        if reading := read(pick.point):
            campaign.record(reading)
            campaign.finish_step(pick.point, campaign.extract(reading), reading)
        else:
            campaign.fail(pick.point, "the detector did not answer")
