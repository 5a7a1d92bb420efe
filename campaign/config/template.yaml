# A labscout campaign. `labscout check` tries it, moving nothing; `labscout run` starts or resumes it.
name: NAME
# sample: knee-07              # a different sample is never resumed into this store
store: STORE   # paths are relative to this file

instrument:
  simulate: synthetic          # delete this line to use the hardware below
  detector:
    exposure: 1                # seconds of a full exposure
  #   kind: waveform           # or mca, area_detector
  #   trigger: "BL1:spec:Go"
  #   data: "BL1:spec:Counts"
  #   axis: "BL1:spec:Shift"
  #   exposure_pv: "BL1:spec:Time"
  # axes:
  #   x: {motor: "BL1:m1", range: [-10, 20], step: 1, units: um}    # without `step`: continuous
  #   y: {setpoint: "BL1:y:SP", readback: "BL1:y:RBV", tolerance: 0.05, range: [0, 24], step: 1}
  # guards:                    # the campaign waits while one is not satisfied
  #   - {pv: "SR:Current", above: 50}
  # shutter: {open: {"BL1:shutter": Open}, close: {"BL1:shutter": Closed}}   # open only to expose
  # at_start: {"BL1:lamp": "Off"}
  # at_end: {"BL1:lamp": "On"}   # also after a failure or a cancel

features:                      # kinds: band, peak, ratio, loop_area, similarity, function
  signal: {kind: band, range: [1060, 1112], baseline: linear}
maximize: signal               # or minimize; with neither, and no `strategy`, it finds what is there

strategy: discover             # every good region; `optimize` seeks the single best point
scout: {shortest: 0.05}        # short exposures first, and full ones where they count
budget: 30                     # full measurements, or a time such as 45m; raise it to go on
seed: 0

# stop_when: {unfound: 0.05, time: 8h}
# schedule: {cron: "0 22 * * *", latest_end: "06:00"}    # for `labscout serve`
