# A station's own ophyd devices and RunEngine, from bluesky_station.py beside this file.
# As it stands it drives `labscout sim`.
name: bluesky-station
store: data/bluesky-station.zarr
instrument:
  bluesky: "bluesky_station:RE"
  axes:
    x: {range: [1, 11], step: 1, units: um}
    y: {range: [1, 11], step: 1, units: um}
  detectors:
    raman: {axis_field: raman_shift, exposure: 0.1, exposure_signal: raman.exposure}
    i0: {kind: scalar}
features:
  band: {kind: band, of: raman, range: [500, 800]}
maximize: band
budget: 12
