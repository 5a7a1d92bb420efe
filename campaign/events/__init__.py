"""What people tell a campaign: votes, strike-outs, requests, exclusions, pauses.

Any process may post an event, as one atomic file in the store's inbox. Whoever holds the store's
lock moves it into the event log, under the step from which it applies. The move is a single rename,
so no kill can lose an event or apply it twice.
"""

from .inbox import deliver, newly_excluded, read_inbox, read_log, read_said, take_inbox
from .kinds import (
    EVENT,
    AnyEvent,
    Command,
    Exclude,
    Logged,
    Reopen,
    Request,
    Strike,
    Suggestion,
    Vote,
    exclusions,
    is_paused,
    struck,
    votes,
)
from .posting import check, post

__all__ = [
    "EVENT",
    "AnyEvent",
    "Command",
    "Exclude",
    "Logged",
    "Reopen",
    "Request",
    "Strike",
    "Suggestion",
    "Vote",
    "check",
    "deliver",
    "exclusions",
    "is_paused",
    "newly_excluded",
    "post",
    "read_inbox",
    "read_log",
    "read_said",
    "struck",
    "take_inbox",
    "votes",
]
