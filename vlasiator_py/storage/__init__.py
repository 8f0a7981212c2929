"""The Zarr store, checkpoints, VLSV and VTK."""
