"""Make a function a step of the experiment: a Prefect task in a flow run, and plain outside one."""

import functools
import time
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext
from prefect.exceptions import Pause
from prefect.states import Cancelled

from ..instruments import Fault, Unreachable
from .session import Session

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Step = Callable[Concatenate[Session, Arguments], Result]

BACKOFF = [0.5, 1, 2, 4, 8, 15, 15, 15, 30, 30, 30, 30]
"""Seconds before each retry: three minutes in all, which outlasts the reboot of an IOC."""
QUICK_RETRIES = 3


def deserves_retry(error: object, attempts: int) -> bool:
    """Only a fault can pass, and only a lost connection is waited out for long."""
    allowed = len(BACKOFF) if isinstance(error, Unreachable) else QUICK_RETRIES
    return isinstance(error, Fault) and attempts <= allowed


def retrying(attempt: Callable[[], Result]) -> Result:
    """The same rule, without Prefect."""
    attempts = 0
    while True:
        attempts += 1
        try:
            return attempt()
        except Fault as fault:
            if not deserves_retry(fault, attempts):
                raise
            time.sleep(BACKOFF[attempts - 1])


def _prefect_retry_rule(_: Any, run: Any, state: Any) -> bool:
    return deserves_retry(state.data, run.run_count)


def _label(function: Callable[..., Any]) -> str:
    return function.__name__.replace("_", " ")


def _attempt(
    function: Step[Arguments, Result],
    session: Session,
    *args: Arguments.args,
    **kwargs: Arguments.kwargs,
) -> Result:
    try:
        return function(session, *args, **kwargs)
    except Fault as fault:
        session.say(f"Step {session.step}, {_label(function)}: {fault}")
        raise


def _without_prefect(function: Step[Arguments, Result]) -> Step[Arguments, Result]:
    def run(session: Session, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return retrying(lambda: _attempt(function, session, *args, **kwargs))

    return run


def step(function: Step[Arguments, Result]) -> Step[Arguments, Result]:
    """Nothing is cached or persisted, whatever the user's profile says: every exposure is new."""
    label, plainly = _label(function), _without_prefect(function)

    @task(
        name=label,
        task_run_name=f"step {{session.step}}: {label}",
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(BACKOFF),
        retry_delay_seconds=BACKOFF,
        retry_condition_fn=_prefect_retry_rule,
    )
    @functools.wraps(function)
    def as_task(session: Session, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
        try:
            return _attempt(function, session, *args, **kwargs)
        except (SystemExit, KeyboardInterrupt, Pause) as interruption:  # It is no crash.
            session.interruption = interruption
            return Cancelled(message="The run was interrupted.")

    @functools.wraps(function)
    def run(session: Session, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if FlowRunContext.get():
            try:
                return as_task(session, *args, **kwargs)
            finally:
                if session.interruption:
                    raise session.interruption
        return plainly(session, *args, **kwargs)

    return run


def routine_step(function: Step[Arguments, Result]) -> Step[Arguments, Result]:
    """A step of every measurement, which is a task only in those that are shown in detail."""
    as_step, plainly = step(function), _without_prefect(function)

    @functools.wraps(function)
    def run(session: Session, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return (as_step if session.is_shown_in_detail else plainly)(session, *args, **kwargs)

    return run
