"""Readers of the files that people and instruments make."""

from .exports import describe_spectrum, read_map, read_spectrum
from .images import read_image
from .tables import read_table, split_sequences, write_csv

__all__ = [
    "describe_spectrum",
    "read_image",
    "read_map",
    "read_spectrum",
    "read_table",
    "split_sequences",
    "write_csv",
]
