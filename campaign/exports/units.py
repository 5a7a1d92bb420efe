"""The units of features, as far as a store knows them."""

from ..store.reader import StoreReader

ARBITRARY = "arb. units"
"""Of a corrected spectrum, which may have been divided by a reference or a monitor."""


def feature_units(reader: StoreReader, name: str) -> str:
    """Empty for a pure number, and for one that a person or their own function gives."""
    if name in reader.signals:
        return reader.signals[name].units
    settings = reader.attrs.get("feature_settings", {}).get(name, {})
    if settings.get("measure") in ("position", "width"):
        signal = reader.signals.get(settings.get("of") or reader.main_signal or "")
        return signal.axis.units if signal and signal.axis else ""
    return ARBITRARY if settings.get("kind") in ("band", "peak", "loop_area") else ""
