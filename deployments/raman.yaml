# A Raman microscope with a tilted, round sample: find the calcite, and stay in focus.
# As it stands it drives `labscout sim`, whose sample tilts once 0.1 is written to SIM:tilt1
# and -0.05 to SIM:tilt2.
name: raman
sample: pellet-2
store: data/pellet.zarr
instrument:
  axes:
    x: {motor: "SIM:m1", range: [0, 40], step: 1, units: um}
    y: {motor: "SIM:m2", range: [0, 40], step: 1, units: um}
    z:  # It is never sent outside its range, so the objective cannot touch the sample.
      motor: "SIM:focus"
      range: [-3, 5]
      units: um
      plane:  # Three places at which the sample was brought into focus by eye.
        - {x: 5, y: 20, z: -0.5}
        - {x: 30, y: 6, z: 2.7}
        - {x: 30, y: 34, z: 1.3}
  area:
    circle: {centre: {x: 20, y: 20}, radius: 19}
  detector:
    kind: waveform
    trigger: "SIM:spec:Go"
    data: "SIM:spec:Counts"
    axis: "SIM:spec:Axis"
    exposure_pv: "SIM:spec:Exposure"
    exposure: 0.1
    axis_name: Raman shift
  at_start: {"SIM:shutter": Open}
  at_end: {"SIM:shutter": Closed}
features:
  calcite: {kind: band, range: [1070, 1100], baseline: linear}
maximize: calcite
budget: 100
