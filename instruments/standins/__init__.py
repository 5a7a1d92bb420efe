"""Samples and drivers that take the place of hardware: a recorded map, or a made-up sample."""
