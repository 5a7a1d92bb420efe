"""What can go wrong at an instrument, sorted by what the campaign should do about it."""


class Fault(Exception):
    """Something that may pass, such as a timeout or a stale frame: move and try again."""


class Unreachable(Fault):
    """A connection is lost or an IOC does not answer: try again, for longer."""


class Refusal(Exception):
    """A request that can never succeed as it stands, such as a target past a limit."""


class Held(Exception):
    """Nothing may move until a person has looked and run `labscout resume`."""


class Interrupted(Exception):
    """A guard was not satisfied throughout an exposure, which is discarded."""
