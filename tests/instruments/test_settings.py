"""Mistakes in an `instrument:` block get their cause."""

import pytest
from pydantic import ValidationError

from labscout.instruments import Axis, InstrumentSettings, Refusal, check, connect
from labscout.instruments.layout import same_units

X = {"motor": "A:m1", "range": [0, 10]}
I0 = {"kind": "scalar", "pv": "A:i0"}
GOOD = {"axes": {"x": X}, "detector": {"kind": "mca", "record": "A:mca1"}}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"axes": {}}, "give `axes`"),
        ({"axes": {"x": {"motor": "A:m1"}}}, "needs a `range`"),
        ({"axes": {"x": {"range": [0, 1]}}}, "needs a `motor`"),
        ({"axes": {"x": X | {"range": [3, 1]}}}, "low end first"),
        ({"axes": {"x": X | {"range": [0, float("inf")]}}}, "finite"),
        ({"axes": {"x": X | {"motor": "A:m1.RBV"}}}, "write A:m1"),
        ({"axes": {"x": X | {"motor": "A: m1"}}}, "not a PV name"),
        ({"axes": {"x": X | {"setpoint": "A:x"}}}, "not both"),
        ({"axes": {"x": X | {"step": 1, "tolerance": 0.6}}}, "half the step"),
        ({"axes": {"x": {"setpoint": "A:x", "readback": "A:r", "range": [0, 1]}}}, "tolerance"),
        ({"axes": {"x": X, "y": X | {"motor": "A:m1.VAL"}}}, "same PV"),
        ({"detector": None}, "need a `detector`"),
        ({"detector": {"kind": "ccd"}}, "choose from waveform, mca"),
        ({"detector": {"kind": "waveform"}}, "`trigger` and `data`"),
        ({"detector": {"trigger": "A:go", "data": "A:d", "exposure": 1}}, "`exposure_pv`"),
        ({"detectors": {"i0": I0}}, "not both"),
        ({"detector": I0}, "under `detectors`"),
        ({"detector": None, "detectors": {"a/b": I0}}, "letters, digits"),
        ({"detector": None, "detectors": {"i0": {"kind": "scalar"}}}, "i0 needs `pv`"),
        ({"detector": None, "detectors": {"i0": I0 | {"exposure": 1}}}, "no `exposure`"),
        ({"detector": None, "detectors": {"i0": I0 | {"vp": 1}}}, r"detectors\.i0\.vp"),
        ({"detector": None, "detectors": dict.fromkeys("ab", GOOD["detector"])}, "started by"),
        ({"guards": [{"pv": "A:i"}]}, "needs `above`"),
        ({"guards": [{"pv": "A:i", "above": 5, "below": 2}]}, "nothing is above"),
        ({"order": ["z"]}, "no axis 'z'"),
        ({"park": {"x": 11}}, "give the axis `limits`"),
        ({"at_end": {"A:m1": 0}}, "use `park`"),
        ({"simulate": "a.npz", "replay": "a.npz"}, "not both"),
    ],
)
def test_mistakes(change, words):
    with pytest.raises(ValidationError, match=words):
        InstrumentSettings(**GOOD | change)


def test_settings_survive_json():
    at_end = {"A:shutter": "Closed", "A:m1.VELO": 2, "A:go": {"value": 1, "expect": 0}}
    settings = InstrumentSettings(**GOOD, at_end=at_end)
    assert InstrumentSettings.model_validate_json(settings.model_dump_json()) == settings


def test_named_detectors_survive_json_and_say_what_they_read():
    camera = {"kind": "area_detector", "camera": "A:c:", "plugin": "A:i:", "rows": [1, 2]}
    settings = InstrumentSettings(axes={"x": X}, detectors={"i0": I0, "cam": camera})
    assert InstrumentSettings.model_validate_json(settings.model_dump_json()) == settings
    assert {name: options.identity() for name, options in settings.signals.items()} == {
        "i0": I0,
        "cam": {"kind": "area_detector", "camera": "A:c:", "rows": [1, 2]}
        | {"mask": None, "poni": None},
    }


def test_a_lab_without_epics_has_a_layout_but_no_connection():
    settings = InstrumentSettings(axes={"heat": {"range": [20, 80], "step": 5, "units": "C"}})
    assert settings.layout().axes == [Axis("heat", 20, 80, 5, "C")]
    assert check(settings) == []
    with pytest.raises(Refusal, match="suggest"), connect(settings, holder="a test"):
        pass


def test_spellings_of_a_unit():
    assert same_units("um", "Microns") and same_units("µm", "μm") and same_units("deg", "degrees")
    assert not same_units("um", "mm") and not same_units("mV", "MV")
