# A scattering station with two Pilatus cameras: find where a fibre's lamellae are best ordered,
# among the places where it is crystalline. It needs the `scattering` and `pva` extras.
name: scattering
sample: fibre-7
store: data/fibre.zarr
instrument:
  axes:
    x: {motor: "BL7:m1", range: [0, 40], step: 2, units: um}
    y: {motor: "BL7:m2", range: [0, 40], step: 2, units: um}
  detectors:
    saxs:  # The curve against q. The raw frames are saxs_frame.
      kind: area_detector
      camera: "BL7:saxs:cam1:"
      plugin: "BL7:saxs:image1:"
      exposure: 0.2
      poni: scattering_saxs.poni
      mask: scattering_saxs_mask.png  # The beamstop, and a hot pixel.
      bins: 200
    waxs:  # Its frames come over PVAccess.
      kind: area_detector
      camera: "BL7:waxs:cam1:"
      plugin: "BL7:waxs:Pva1:"
      image: "pva://BL7:waxs:Pva1:Image"
      exposure: 0.2
      poni: scattering_waxs.poni
      bins: 300
    i0: {kind: scalar, scaler: "BL7:scaler1", channel: 2}
  monitor: i0
  guards:
    - {pv: "BL7:beam", above: 50, settle: 30}
  at_start: {"BL7:shutter": Open}
  at_end: {"BL7:shutter": Closed}
features:
  lamellae: {kind: band, of: saxs, range: [1.4, 1.8]}
  crystal: {kind: band, of: waxs, range: [24, 26]}
  alignment: {kind: function, of: saxs_frame, frame: true, function: "scattering_features:alignment"}
maximize: lamellae
constraints:
  - {feature: crystal, above: 0.002}
budget: 150
