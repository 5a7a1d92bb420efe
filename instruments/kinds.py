"""The kinds of detector. A new one is a file and a line here."""

from ..common.kinds import Kinds
from .epics.area_detector import AreaDetectorSettings
from .epics.mca import McaSettings
from .epics.scalar import ScalarSettings
from .epics.waveform import WaveformSettings
from .options import DetectorSettings

DETECTORS = Kinds[DetectorSettings](
    "detector",
    "labscout.detectors",
    {
        "waveform": WaveformSettings,
        "mca": McaSettings,
        "area_detector": AreaDetectorSettings,
        "scalar": ScalarSettings,
    },
)
