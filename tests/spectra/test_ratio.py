"""A ratio of two bands, where one or both are lost in the noise."""

import numpy as np
import pytest

from labscout.spectra import FEATURES, Extractor

AXIS = np.linspace(400, 900, 501)


def ratios(above, below, count, **options):
    band = {"kind": "band", "baseline": "linear"} | options
    features = {
        "a": band | {"range": [470, 530]},
        "b": band | {"range": [670, 730]},
        "ratio": {"kind": "ratio", "numerator": "a", "denominator": "b"},
    }
    extract = Extractor({name: FEATURES.build(one) for name, one in features.items()}, AXIS)
    lines = np.exp(-0.5 * np.square((AXIS[:, None] - [500, 700]) / 6)) @ [above, below]
    spectra = np.random.default_rng(0).poisson(200 + AXIS / 5 + lines, (count, len(AXIS)))
    return np.array([extract(spectrum).values["ratio"] for spectrum in spectra])


@pytest.mark.parametrize("options", [{}, {"measure": "integral"}, {"kind": "peak"}])
def test_bare_substrate_never_beats_a_flake(options):
    assert np.abs(ratios(0, 0, 150, **options)).max() < 1.2
    assert ratios(1500, 1000, 10, **options) == pytest.approx(1.5, abs=0.15)


def test_a_clear_band_over_a_missing_one_is_large_and_steady():
    assert ratios(1500, 0, 30) == pytest.approx(12, rel=0.45)
