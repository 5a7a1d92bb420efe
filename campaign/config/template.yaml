# A labscout campaign. `labscout check` tries it, moving nothing; `labscout run` starts or resumes it.
name: NAME
# sample: knee-07              # a different sample is never resumed into this store
store: STORE   # paths are relative to this file

instrument:
  simulate: synthetic          # delete this line to use the hardware below
  # axes:
  #   x: {motor: "BL1:m1", range: [-10, 20], step: 1, units: um}    # without `step`: continuous
  #   y: {setpoint: "BL1:y:SP", readback: "BL1:y:RBV", tolerance: 0.05, range: [0, 24], step: 1}
  # detector:
  #   kind: waveform           # or mca, area_detector
  #   trigger: "BL1:spec:Go"
  #   data: "BL1:spec:Counts"
  #   axis: "BL1:spec:Shift"
  # guards:                    # the campaign waits while one is not satisfied
  #   - {pv: "SR:Current", above: 50}
  # at_start: {"BL1:shutter": Open}
  # at_end: {"BL1:shutter": Closed}   # also after a failure or a cancel

features:                      # kinds: band, peak, ratio, loop_area, similarity, function
  signal: {kind: band, range: [1060, 1112], baseline: linear}
maximize: signal               # or minimize; with neither, and no `strategy`, it finds what is there

strategy: discover             # every good region; `optimize` seeks the single best point
budget: 100                    # measurements; raise it and run again to extend the campaign
seed: 0

# stop_when: {unfound: 0.05, time: 8h}
# schedule: {cron: "0 22 * * *", latest_end: "06:00"}    # for `labscout serve`
