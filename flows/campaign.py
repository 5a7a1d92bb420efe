"""The experiment, in the order in which it happens.

Inside a flow run each step is a Prefect task; outside one, the same steps run plainly.
"""

from ..instruments import Fault, Held, Interrupted, Refusal
from ..tasks.decide import choose, filter_to_region, ready, refit
from ..tasks.keep import extract_features, record, record_failure
from ..tasks.lab import Lab
from ..tasks.measure import Unwanted, acquire, move, set_up


def experiment(lab: Lab) -> None:
    """Measure until the campaign is complete, or a person or the clock ends the run."""
    while ready(lab):
        if not lab.is_set_up:
            set_up(lab)
            continue
        if lab.refit_due:
            refit(lab)
        if lab.search.filter_due:
            filter_to_region(lab)
        pick = choose(lab)
        if pick is None:
            break
        try:
            move(lab, pick)
            reading = acquire(lab, pick)
        except (Interrupted, Held, Unwanted) as reason:
            lab.take_again(pick, reason)
        except (Fault, Refusal) as problem:
            record_failure(lab, pick, str(problem))
        else:
            record(lab, reading)
            extract_features(lab, pick, reading)
