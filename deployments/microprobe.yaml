# An X-ray fluorescence microprobe: find the zinc in a section, away from its iron-rich grains.
name: microprobe
sample: section-3
store: data/section.zarr
instrument:
  axes:
    x: {motor: "BL3:m1", range: [0, 40], step: 2, units: um}
    y: {motor: "BL3:m2", range: [0, 40], step: 2, units: um}
  detectors:
    xrf:  # The sum, corrected for dead time. The raw elements are xrf_1 to xrf_8.
      kind: xspress3
      prefix: "BL3:xsp3:"
      elements: 8
      exposure: 0.25
      calibration: [0, 0.01]
      axis_name: energy
      axis_units: keV
    i0:  # It counts over the same exposure. The ion chamber behind the sample is i0_behind.
      kind: scalar
      scaler: "BL3:scaler1"
      channel: 2
      others: {behind: 3}
  monitor: i0
  guards:
    - {pv: "BL3:beam", above: 50, settle: 30}
  at_start: {"BL3:shutter": Open}
  at_end: {"BL3:shutter": Closed}
features:
  zinc: {kind: band, of: xrf, range: [8.45, 8.85]}
  iron: {kind: band, of: xrf, range: [6.2, 6.6]}
maximize: zinc
constraints:
  - {feature: iron, below: 0.02}
budget: 150
