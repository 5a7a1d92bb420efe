"""Figures and a methods paragraph for a paper."""
