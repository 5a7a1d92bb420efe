"""Readers of the files that people and instruments make."""

from .exports import read_map, read_spectrum
from .images import read_image
from .tables import read_table, split_sequences, write_csv

__all__ = ["read_image", "read_map", "read_spectrum", "read_table", "split_sequences", "write_csv"]
