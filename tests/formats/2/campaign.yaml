name: format-2
store: store.zarr
instrument:
  axes:
    x:
      motor: LAB:x
      range:
      - 0
      - 7
      step: 1
    y:
      motor: LAB:y
      range:
      - 0
      - 7
      step: 1
  detectors:
    spec:
      kind: waveform
      trigger: LAB:Go
      data: LAB:Counts
    cam:
      kind: area_detector
      camera: 'LAB:cam1:'
      plugin: 'LAB:image1:'
    i0:
      kind: scalar
      pv: LAB:I0
features:
  a:
    kind: band
    of: spec
    range:
    - 25
    - 35
  ring:
    kind: band
    of: cam
    range:
    - 10
    - 12
    despike: false
  both:
    kind: ratio
    numerator: ring
    denominator: a
  share:
    kind: ratio
    numerator: a
    denominator: i0
maximize: a
budget: 12
