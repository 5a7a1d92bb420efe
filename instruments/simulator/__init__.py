"""A simulated beamline, served over real Channel Access from a process of its own."""

from .faults import FAULTS, STICKY
from .journal import checksum, doses
from .process import Simulator

__all__ = ["FAULTS", "STICKY", "Simulator", "checksum", "doses"]
