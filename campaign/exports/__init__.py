"""Results that leave labscout: one tree of xarray datasets, and the files written from it."""
