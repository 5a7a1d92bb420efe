"""Where a search may measure: a grid, a pool of candidates, or a box."""

from .box import Box
from .pool import Grid, Pool
from .space import SAME, Candidates, Space

__all__ = ["SAME", "Box", "Candidates", "Grid", "Pool", "Space"]
