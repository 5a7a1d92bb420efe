"""A campaign at its instrument: the one object that the tasks pass along."""

import errno
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from prefect.context import FlowRunContext
from prefect.logging.loggers import flow_run_logger

from ..campaign.campaign import Campaign
from ..campaign.config.measuring import PeriodicJob
from ..campaign.events import is_paused
from ..campaign.stopping import completion
from ..campaign.store.log import logging_errors, write_log
from ..campaign.store.paths import top_store
from ..campaign.store.state import Phase, read_state, set_state
from ..instruments import Fault, Held, Instrument, Interrupted, Recalibrated
from ..search import Pick, Search
from .options import RunOptions

Result = TypeVar("Result")
DISK_TROUBLE = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EIO}
MOST_SPOILT = 4
"""Exposures in a row that a guard may spoil before a person must look."""
DETAIL_EVERY = 1.0
"""Least seconds between measurements whose every step is a task. A task adds 5 ms to the dead time,
and Prefect's server records only 25 a second."""


class Obstacle(NamedTuple):
    """A reason not to take the next step yet."""

    phase: Phase
    why: str
    notice_after: float = 0
    """Seconds after which a person is told."""
    shuts: bool = True
    """Whether the `at_end` writes are made meanwhile. A guard may be watching what they close."""
    votes_until: float | None = None


def say(options: RunOptions, text: str, store: Path | None = None) -> None:
    """Tell the terminal, the store's log and, in a flow run, Prefect's."""
    options.say(text)
    if store:
        write_log(store, text)
    if (context := FlowRunContext.get()) and context.flow_run:
        flow_run_logger(context.flow_run, context.flow).info(text)


def notify(options: RunOptions, subject: str, body: str, store: Path) -> None:
    """Send a notice to a person who is not watching."""
    with logging_errors(store, "sending a notice"):
        options.notify(subject, body)


class Session:
    """A campaign at its instrument, for the length of one run.

    It is no dataclass, so that Prefect does not walk through it at every task.
    """

    def __init__(self, campaign: Campaign, instrument: Instrument, options: RunOptions) -> None:
        self.campaign, self.instrument, self.options = campaign, instrument, options
        self.is_set_up = False
        """Whether the `at_start` writes have been made, and not undone since."""
        self.is_checked = False
        """Whether this run has found the instrument to fit the store."""
        self.may_be_open = bool(read_state(campaign.path).left_open)
        self.is_in_place = False
        """Whether the stage is known to stand at the point being measured."""
        self.interest: int | None = None
        """How many candidates the region of interest holds."""
        self.result: tuple[Phase, str] | None = None
        self.interruption: BaseException | None = None
        """What cut a task short, to be raised once Prefect has recorded the task as cancelled."""
        self.is_shown_in_detail = True
        """Whether the routine steps of this measurement are tasks."""
        self._last_shown = -DETAIL_EVERY
        self._failures = self._spoilt = 0
        self._helper = ThreadPoolExecutor(1, "refit")
        self._ahead: Future[Any] | None = None

    @property
    def step(self) -> int:
        return self.campaign.count

    @property
    def search(self) -> Search:
        self.finish_work_ahead()
        return self.campaign.search

    @property
    def refit_due(self) -> bool:
        """Whether a refit takes effect at this step. It may have been worked out ahead."""
        return self.search.refit_due or self.campaign.has_unsaved_fit

    def job_due(self) -> PeriodicJob | None:
        """The periodic job to do before the next step, if any."""
        return self.campaign.upkeep.due(self.campaign.rows.timed_from)

    def work_ahead(self) -> None:
        """Let the search do a coming refit while the stage and the detector are busy."""
        self._ahead = self._helper.submit(self.search.prepare)

    def finish_work_ahead(self) -> None:
        if self._ahead:
            ahead, self._ahead = self._ahead, None
            ahead.result()

    def say(self, text: str) -> None:
        say(self.options, text, self.campaign.path)

    def notify(self, subject: str, body: str) -> None:
        notify(self.options, f"{self.campaign.settings.title} {subject}", body, self.campaign.path)

    def ask(self) -> Pick:
        self.finish_work_ahead()
        return self.campaign.ask()

    def completion(self) -> str | None:
        return completion(self.campaign)

    def goes_on(self) -> bool:
        """Take in what people have said, and settle whether there is to be another step."""
        campaign, options = self.campaign, self.options
        campaign.take_inbox()
        if self.result:
            return False
        if reason := self.completion():
            self.result = "complete", reason
        elif any(one.kind == "stop" and one.time >= options.since for _, one in campaign.commands):
            self.result = "stopped", "a person stopped it"
        elif options.deadline and time.time() >= options.deadline:
            self.result = "stopped", "the schedule's latest end has come"
        return self.result is None

    def obstacle(self) -> Obstacle | None:
        """What keeps the next step from starting. Guards count once the shutter has been opened."""
        store = top_store(self.campaign.path)
        if hold := self.instrument.hold:
            return Obstacle("held", f"{hold} When that is seen to: labscout resume {store}")
        if is_paused(self.campaign.commands):
            return Obstacle("paused", f"paused until: labscout resume {store}", float("inf"))
        if time.time() < (until := self._votes_until()):
            why = f"waiting for votes: labscout vote {store}"
            return Obstacle("waiting", why, votes_until=until)
        if self.is_set_up and (reason := self.instrument.blocked()):
            return Obstacle("waiting", reason, notice_after=15 * 60, shuts=False)
        return None

    def _votes_until(self) -> float:
        """The moment until which votes are awaited, or 0."""
        limit = self.campaign.settings.wait_for_votes
        if not limit or not self.step or self.step != self.search.initial:
            return 0
        if any(one.kind == "proceed" and step == self.step for step, one in self.campaign.log):
            return 0
        return self.write(self.campaign.stored).column("ended", self.step - 1)[0] + limit

    def shut(self) -> None:
        """Spare the sample while nothing is measured. The next step sets up again."""
        self.is_set_up = False
        if self.may_be_open:
            self.instrument.shut()
            self.may_be_open = False

    def take_again(self, pick: Pick | None, reason: Exception) -> None:
        """Give up a step that nothing was stored for. No spot is exposed again without limit."""
        self.say(f"Step {self.step} will be taken again: {reason}")
        if pick:
            self.search.withdraw(pick)
        self._spoilt += isinstance(reason, Interrupted)
        if self._spoilt >= MOST_SPOILT:
            reason = self.instrument.lock_files.place_hold(
                f"{self._spoilt} exposures in a row were spoilt, the last as {reason}: "
                "see that the guard is steady, or shorten the exposure"
            )
        if isinstance(reason, Held):
            self.note_hold(reason)

    def note_hold(self, hold: Held) -> None:
        """Prepare for a person's look. Whoever resumes a re-zeroed stage accepts it as it is."""
        self.is_set_up, self._spoilt = False, 0
        if isinstance(hold, Recalibrated):
            self.write(self.campaign.keep_calibration, None)

    def write(self, write: Callable[..., Result], *args: Any) -> Result:
        """Write to the store. On a full or read-only disk, hold on to the data and wait."""
        stuck = False
        while True:
            try:
                result = write(*args)
            except OSError as error:
                if not self.campaign.path.exists():
                    raise FileNotFoundError(
                        f"{self.campaign.path} was deleted, or moved to another disk, in mid-run"
                    ) from None
                if error.errno not in DISK_TROUBLE:
                    raise
                if not stuck:
                    why = f"{self.campaign.path} cannot be written ({error.strerror}); waiting"
                    self.enter("waiting", why)
                    self.notify("needs a person", why)
                with logging_errors(self.campaign.path, "making the `at_end` writes"):
                    self.shut()
                stuck = True
                time.sleep(1)
            else:
                if stuck:
                    self.campaign.rows.timed_from = time.time()
                    self.enter("running", "")
                return result

    def enter(self, phase: Phase, why: str, votes_until: float | None = None) -> None:
        set_state(self.campaign.path, phase, why, votes_until)
        self.say(f"Step {self.step}: {why or 'going on'}")

    def count_step(self, problem: str | None) -> None:
        """Count a finished step. Several failures in a row end the run."""
        self._failures = 0 if problem is None else self._failures + 1
        self._spoilt = 0
        self.is_shown_in_detail = time.monotonic() - self._last_shown >= DETAIL_EVERY
        if self.is_shown_in_detail:
            self._last_shown = time.monotonic()
        campaign = self.campaign
        with logging_errors(campaign.path, "showing progress"):
            spent, dose = campaign.rows.spent, campaign.doses.total
            self.options.progress(campaign.path, campaign.budget, spent, dose)
        if problem is not None:
            self.say(f"Step {self.step - 1} is recorded as failed: {problem}")

    def give_up_if_failing(self) -> None:
        if self._failures >= self.campaign.settings.failures_in_a_row:
            last = self.write(self.campaign.stored).column("problem")[-1]
            raise Fault(f"{self._failures} measurements in a row failed. The last: {last}")
