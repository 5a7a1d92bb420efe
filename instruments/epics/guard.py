"""A guard that hears every update of its PV, so that even a brief dip is noticed."""

import time

import numpy as np

from ..connections import Connections
from ..options import GuardSettings
from .access import ChannelAccess
from .values import Value


class PvGuard:
    """The `Guard` of one PV."""

    def __init__(self, settings: GuardSettings, connections: Connections) -> None:
        access = connections.shared(ChannelAccess)
        access.others.append(settings.pv)
        self._settings, self._client = settings, access.client
        self._text = isinstance(settings.equals, str)
        self._now: str | None = None
        self._last = ""
        self._recovered = -np.inf
        self._sought = False
        self._client.watch(settings.pv, self._heard, text=self._text)

    def answers(self) -> bool:
        return not self._client.missing([self._settings.pv], 0)

    def refresh(self) -> None:
        pv, client = self._settings.pv, self._client
        if not self._sought:
            client.missing([pv])
            self._sought = True
        if not client.peek([pv], 0.5 if self._now else client.timeout, text=self._text):
            self._heard(None)

    def objection(self, since: float) -> str | None:
        if now := self._now:
            return now
        if since < self._recovered + self._settings.settle:
            return f"settling after this passed: {self._last}"
        return None

    def _heard(self, value: Value | None) -> None:
        if complaint := self._complaint(value):
            self._last = complaint
        elif self._now:
            self._recovered = time.monotonic()
        self._now = complaint

    def _complaint(self, value: Value | None) -> str | None:
        guard = self._settings
        if value is None:
            return f"{guard.pv} is disconnected"
        if not value.valid:
            return f"{guard.pv} is INVALID"
        if guard.equals is not None and not value.equals(guard.equals):
            return f"{guard.pv} is {value}, not {guard.equals!r}"
        if guard.above is not None and not value.number > guard.above:
            return f"{guard.pv} is {value}, not above {guard.above:g}"
        if guard.below is not None and not value.number < guard.below:
            return f"{guard.pv} is {value}, not below {guard.below:g}"
        return None
