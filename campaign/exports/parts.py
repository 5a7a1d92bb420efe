"""The parts of a campaign's results, by name."""

_SPECTRUM = "a spectrum that counts"
_REGION = "an objective that stands out somewhere on a sample; recipes are ranked instead"

PARTS = {
    "measurements": "a measurement",
    "spectra": "a detector that gives spectra, or a spectrum that was told",
    "frames": "a camera among the `detectors`",
    "regions": _REGION,
    "summits": _REGION,
    "outlines": "regions, and exactly two numeric inputs",
    "components": _SPECTRUM,
    "amounts": _SPECTRUM,
    "maps": "a measurement that counts",
    "cube": _SPECTRUM,
}
"""Each with what a campaign needs in order to have it."""
PREDICTED = {"components", "amounts", "maps", "cube"}
"""Those for which the store has to be replayed."""
