"""The gate: what votes say about other measurements, and about where to go next."""
