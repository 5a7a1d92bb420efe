"""The faults that the simulator can be told to produce.

Each has a PV, `fault:NAME`, that holds how many more times it will strike, or -1 for always.
States that a person would set (SET, SPMG, DISP, m1_able, limits, the beam current, a plugin's
settings) are set through their own PVs.
"""

STICKY = -1

FAULTS = {
    # At the next move of a motor record.
    "interlock": "the put is rejected, as with DISP",
    "disabled": "the put completes, but the record is disabled and does not move",
    "set_mode": "SET goes to 1 just before the put, which then only shifts the offset",
    "operator_stop": "someone presses STOP halfway",
    "retarget": "someone sends the motor back, halfway",
    "limit_switch": "a limit switch trips halfway",
    "stall": "the motor stalls halfway, and MSTA says so",
    "comm_error": "the controller stops answering halfway, and the record goes INVALID",
    "miss": "the motor ends short of its target, with MISS set",
    "hang": "the motor stops halfway, but the move never ends",
    "movn_drop": "MOVN drops in mid-move, which is harmless",
    "soft_motor": "the move takes 2 s whatever VELO says, which is harmless",
    # At the next move of a plain setpoint.
    "overshoot": "the readback passes through the target before it settles",
    "no_readback": "the readback never arrives",
    "clamp": "the setpoint is clamped short of the target",
    "invalid_readback": "the readback is INVALID for a moment",
    # At the next exposure.
    "stale_frame": "the trigger completes, but the last frame stays",
    "short_frame": "the frame is cut short",
    "empty_frame": "the array is empty, as just after an erase",
    "nan_frame": "every value is NaN",
    "early_stop": "someone ends the exposure early",
    "no_frame": "the exposure does not end until it is stopped",
    "slow_idle": "the camera's AcquireBusy clears before its state is idle, which is harmless",
    "bump": "the stage is knocked away and comes back",
    "dither": "the encoder wanders by two counts, which is harmless",
    "drift": "the stage creeps away, by less than the monitor deadband",
    "beam_dip": "the beam drops for an instant",
    "beam_invalid": "the beam current is INVALID for an instant",
    "unpolled": "nothing polls the mca record, which learns that it has finished only from READ",
}
