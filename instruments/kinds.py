"""The kinds of detector. A new one is a file and a line here."""

from ..common.kinds import Kinds
from .epics.area_detector import AreaDetectorSettings
from .epics.mca import McaSettings
from .epics.multi_mca import MultiMcaSettings
from .epics.scalar import ScalarSettings
from .epics.waveform import WaveformSettings
from .epics.xspress3 import Xspress3Settings
from .options import DetectorSettings

DETECTORS = Kinds[DetectorSettings](
    "detector",
    "labscout.detectors",
    {
        "waveform": WaveformSettings,
        "mca": McaSettings,
        "multi_mca": MultiMcaSettings,
        "xspress3": Xspress3Settings,
        "area_detector": AreaDetectorSettings,
        "scalar": ScalarSettings,
    },
)
