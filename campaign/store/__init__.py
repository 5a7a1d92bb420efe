"""The Zarr store and the files inside it: how they are named, read and written."""
