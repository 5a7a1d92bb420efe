# A station that one Python function drives: `measure` in python_station.py, beside this file.
name: python-station
store: data/python-station.zarr
instrument:
  python: "python_station:measure"
  axes:
    x: {range: [0, 20], step: 1, units: um}
    y: {range: [0, 20], step: 1, units: um}
  detectors:
    raman: {kind: spectrum, exposure: 0.05, timeout: 20, axis_name: Raman shift, axis_units: cm-1}
    power: {kind: scalar}
features:
  calcite: {kind: band, of: raman, range: [1070, 1100]}
maximize: calcite
budget: 12
