"""Scouting: short exposures to find the regions, and full ones to measure them."""
