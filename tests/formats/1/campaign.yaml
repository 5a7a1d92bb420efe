name: format-1
sample: two-bands
store: store.zarr
instrument: {replay: map.npz}
features:
  a: {kind: band, range: [20, 40]}
  b/2: {kind: peak, range: [50, 90]}
maximize: a
budget: 8
seed: 1
