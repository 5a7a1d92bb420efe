# Calcite grains in a fluorescent polymer, on the built-in simulator.
name: demo
store: demo.zarr
instrument:
  simulate: synthetic
features:
  calcite: {kind: band, range: [1060, 1112], baseline: linear}
maximize: calcite
budget: 60
