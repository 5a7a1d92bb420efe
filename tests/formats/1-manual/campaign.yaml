name: format-1-by-hand
store: store.zarr
instrument:
  axes:
    x: {range: [0, 5], step: 1, units: um}
    y: {range: [0, 5], step: 1, units: um}
features:
  a: {kind: band, range: [20, 40]}
  exposure: {kind: band, range: [60, 80]}
  note: {kind: peak, range: [20, 40]}
  measuring_time: {kind: band, range: [0, 10]}
  live_share: {kind: ratio, numerator: exposure, denominator: a}
  lowest_repeat: {kind: band}
  committed: {kind: band, range: [90, 99]}
maximize: a
budget: 20
seed: 1
