"""What can go wrong at an instrument, sorted by what the campaign should do about it."""

from collections.abc import Callable, Iterable


class Fault(Exception):
    """Something that may pass, such as a timeout or a stale frame: move and try again."""


class Unreachable(Fault):
    """A connection is lost or an IOC does not answer: try again, for longer."""


class Refusal(Exception):
    """A request that can never succeed as it stands, such as a target past a limit."""


class Held(Exception):
    """Nothing may move until a person has looked and run `labscout resume`."""


class Recalibrated(Held):
    """A motor's positions mean something else now. Resuming accepts the axes as they stand."""


class Interrupted(Exception):
    """A guard was not satisfied throughout an exposure, which is discarded."""


def try_all(steps: Iterable[Callable[[], object]]) -> None:
    """Take every step, even after an error or a cancel, then raise all failures as one."""
    problems: list[BaseException] = []
    for step in steps:
        try:
            step()
        except BaseException as problem:
            problems.append(problem)
    if errors := [problem for problem in problems if isinstance(problem, Exception)]:
        kind = type(errors[0]) if isinstance(errors[0], Fault | Refusal) else Fault
        raise kind("; ".join(dict.fromkeys(str(e) or repr(e) for e in errors))) from errors[0]
    if problems:
        raise problems[0]
