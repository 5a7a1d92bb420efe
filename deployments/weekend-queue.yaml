# Three samples in turn: two side by side on the holder, and one that the changer must bring.
name: weekend-queue
store: data/alloy.zarr
instrument:
  axes:
    x: {motor: "BL2:m1", range: [0, 2], limits: [0, 7], step: 0.02, units: mm}
    y: {motor: "BL2:m2", range: [0, 2], step: 0.02, units: mm}
  detector: {kind: mca, record: "BL2:mca1", exposure: 10}
  guards:
    - {pv: "SR:Current", above: 50, settle: 60}
  monitor: "BL2:I0"
  log: {temperature: "BL2:hutch:T"}
  at_start: {"BL2:shutter": Open}
  at_end: {"BL2:shutter": Closed}
  park: {x: 0, y: 0}
features:
  copper: {kind: band, range: [7.9, 8.2], baseline: linear}
maximize: copper
budget: 300
queue:
  - {sample: as-cast, load: {"BL2:changer:Slot": 1}}
  - {sample: annealed, load: {"BL2:changer:Slot": 1}, origin: {x: 5}}
  - {sample: quenched, load: {"BL2:changer:Slot": 2}, budget: 500}
schedule: {cron: "0 18 * * fri", timezone: Europe/Berlin}
notify: slack-webhook/lab
