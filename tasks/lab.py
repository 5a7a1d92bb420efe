"""A campaign at its instrument: the one object that the tasks pass along."""

import errno
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from prefect import get_run_logger
from prefect.context import FlowRunContext

from ..campaign.campaign import Campaign
from ..campaign.events import is_paused
from ..campaign.state import Phase
from ..campaign.stopping import completion
from ..instruments import Fault, Instrument
from ..search import Search
from .orders import Orders

Result = TypeVar("Result")
DISK_TROUBLE = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EIO}


class Obstacle(NamedTuple):
    """A reason not to take the next step yet."""

    phase: Phase
    why: str
    notice_after: float = 0
    """Seconds after which a person is told."""


def say(orders: Orders, text: str) -> None:
    """Tell the terminal and, in a flow run, Prefect's log."""
    with suppress(Exception):
        orders.say(text)
    with suppress(Exception):
        if context := FlowRunContext.get():
            get_run_logger(context).info(text)


class Lab:
    """It is no dataclass, so that Prefect does not walk through it at every task."""

    def __init__(self, campaign: Campaign, instrument: Instrument, orders: Orders) -> None:
        self.campaign, self.instrument, self.orders = campaign, instrument, orders
        self.is_set_up = False
        self.is_in_place = False
        """Whether the stage is known to stand at the point being measured."""
        self.interest: int | None = None
        """How many candidates the region of interest holds."""
        self.ending: tuple[Phase, str] | None = None
        self._failures = 0
        self._helper = ThreadPoolExecutor(1, "refit")
        self._ahead: Future[Any] | None = None

    @property
    def step(self) -> int:
        return self.campaign.count

    @property
    def search(self) -> Search:
        self.finish_work_ahead()
        return self.campaign.search

    def work_ahead(self) -> None:
        """Let the search do a coming refit while the stage and the detector are busy."""
        self._ahead = self._helper.submit(self.search.prepare)

    def finish_work_ahead(self) -> None:
        if self._ahead:
            ahead, self._ahead = self._ahead, None
            ahead.result()

    def say(self, text: str) -> None:
        say(self.orders, text)

    def notify(self, subject: str, body: str) -> None:
        with suppress(Exception):
            self.orders.notify(f"{self.campaign.settings.title} {subject}", body)

    def goes_on(self) -> bool:
        """Take in what people have said, and settle whether there is to be another step."""
        campaign, orders = self.campaign, self.orders
        campaign.take_inbox()
        if self.ending:
            return False
        if reason := self.store(completion, campaign):
            self.ending = "complete", reason
        elif any(one.kind == "stop" and one.time >= orders.since for _, one in campaign.log):
            self.ending = "stopped", "a person stopped it"
        elif orders.deadline and time.time() >= orders.deadline:
            self.ending = "stopped", "the schedule's latest end has come"
        return self.ending is None

    def obstacle(self) -> Obstacle | None:
        """What keeps the next step from starting. Guards count once the shutter has been opened."""
        store = self.campaign.path
        if hold := self.instrument.hold:
            return Obstacle("held", f"{hold} Look at the stage, then: labscout resume {store}")
        if is_paused(self.campaign.log):
            return Obstacle("paused", f"paused until: labscout resume {store}", float("inf"))
        if self._awaits_votes():
            return Obstacle("waiting", f"waiting for votes: labscout vote {store}")
        if self.is_set_up and (reason := self.instrument.blocked()):
            return Obstacle("waiting", reason, notice_after=15 * 60)
        return None

    def _awaits_votes(self) -> bool:
        limit = self.campaign.settings.wait_for_votes
        if not limit or not self.step or self.step != self.search.initial:
            return False
        words = (event.kind for step, event in self.campaign.log if step == self.step)
        if not {"vote", "resume"}.isdisjoint(words):
            return False
        return time.time() < self.store(self.campaign.stored).column("ended")[-1] + limit

    def store(self, write: Callable[..., Result], *args: Any) -> Result:
        """Write to the store. On a full or read-only disk, hold on to the data and wait."""
        stuck = False
        while True:
            try:
                result = write(*args)
            except OSError as error:
                if error.errno not in DISK_TROUBLE:
                    raise
                if not stuck:
                    why = f"{self.campaign.path} cannot be written ({error.strerror}); waiting"
                    self.enter("waiting", why)
                    self.notify("needs a person", why)
                stuck = True
                time.sleep(1)
            else:
                if stuck:
                    self.enter("running", "")
                return result

    def enter(self, phase: Phase, why: str) -> None:
        self.campaign.set_state(phase, why)
        self.say(f"Step {self.step}: {why or 'going on'}")

    def tally(self, problem: str | None) -> None:
        """Count a finished step. Several failures in a row end the run."""
        self._failures = 0 if problem is None else self._failures + 1
        with suppress(Exception):
            self.orders.progress(self.campaign.path, self.step, self.campaign.settings.budget)
        if problem is not None:
            self.say(f"Step {self.step - 1} is recorded as failed: {problem}")

    def give_up_if_failing(self) -> None:
        if self._failures >= self.campaign.settings.failures_in_a_row:
            last = self.store(self.campaign.stored).column("problem")[-1]
            raise Fault(f"{self._failures} measurements in a row failed. The last: {last}")
