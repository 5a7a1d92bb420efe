"""The tasks that decide where to measure, and when."""

import time

from ..search import Exhausted, Pick
from .lab import Lab
from .rules import step


@step
def refit(lab: Lab) -> None:
    """Fit the surrogate's hyperparameters anew, and keep them for a resume."""
    lab.search.refit()
    lab.campaign.save_checkpoint()


@step
def filter_to_region(lab: Lab) -> None:
    """Narrow the candidates to the strategy's region of interest."""
    lab.interest = lab.search.filter()


@step
def choose(lab: Lab) -> Pick | None:
    """The next point, or None when every candidate is used up."""
    try:
        pick = lab.search.ask()
    except Exhausted:
        lab.ending = "complete", "every candidate is measured or excluded"
        return None
    lab.work_ahead()
    return pick


@step
def wait(lab: Lab) -> None:
    """Stand by for a guard or a person. This uses no budget and no retries."""
    began, shown, noticed = time.monotonic(), None, False
    while lab.goes_on() and (obstacle := lab.obstacle()):
        if obstacle.shuts:
            lab.shut()
        gist = obstacle.phase, "".join(filter(str.isalpha, obstacle.why))  # readings drift
        if gist != shown:
            noticed = noticed and shown is not None and obstacle.phase == shown[0]
            shown = gist
            lab.enter(obstacle.phase, obstacle.why, obstacle.votes_until)
        if not noticed and time.monotonic() - began >= obstacle.notice_after:
            noticed = True
            lab.notify("needs a person", obstacle.why)
        time.sleep(0.1)
    lab.campaign.timed_from = time.time()
    if not lab.ending:
        lab.enter("running", "")


def ready(lab: Lab) -> bool:
    """Wait until nothing stands in the way of a step. False if the run is to end instead."""
    if lab.goes_on():
        lab.give_up_if_failing()
        if lab.obstacle():
            wait(lab)
    return lab.ending is None
