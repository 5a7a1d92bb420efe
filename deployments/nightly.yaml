# Map the same sample every night, into a store named after the night.
name: nightly
sample: film-12
store: data/film.zarr
instrument:
  axes:
    x: {motor: "BL1:m1", range: [-10, 20], step: 1, units: um}
    y: {motor: "BL1:m2", range: [0, 24], step: 1, units: um}
  detector:
    kind: area_detector
    camera: "BL1:ccd:cam1:"
    plugin: "BL1:ccd:image1:"
    exposure: 5
    calibration: [600, 0.94]
  guards:
    - {pv: "BL1:laser:Power", above: 10}
  at_start: {"BL1:shutter": Open}
  at_end: {"BL1:shutter": Closed}
features:
  height: {kind: peak, range: [1560, 1610], baseline: linear}
  width: {kind: peak, range: [1560, 1610], baseline: linear, measure: width}
maximize: height
constraints:
  - {feature: width, below: 25}
budget: 400
stop_when: {unfound: 0.05}
schedule: {cron: "0 22 * * *", timezone: Europe/Berlin, latest_end: "06:00", store: dated}
notify: slack-webhook/lab
