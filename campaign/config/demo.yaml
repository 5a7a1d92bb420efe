# Calcite grains in a fluorescent polymer, on the built-in simulator.
name: demo
store: demo.zarr
instrument:
  simulate: synthetic
  detector: {exposure: 0.5}
features:
  calcite: {kind: band, range: [1060, 1112], baseline: linear}
maximize: calcite
scout: {shortest: 0.03}
budget: 25
