"""Exposing any number of detectors together."""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from ..common.signals import Signal
from .checked_detector import CheckedDetector
from .errors import Fault, Interrupted, Refusal
from .repeats import Repeats
from .waiting import SLICE


class DetectorGroup:
    """Prepares every detector, then triggers them all, waits for them all, and reads them all."""

    def __init__(self, detectors: Sequence[CheckedDetector]) -> None:
        self.members = list(detectors)
        self._waiters: list[threading.Thread] = []
        self.repeats = max(detector.options.repeats for detector in self.members)
        """Those of a full measurement: the most that any detector has."""
        self.last_share = 1.0
        """How much of a full measurement the latest was, by its exposure and repeats."""
        self.exposed = 0.0
        """Seconds of all exposures so far whose length was known, spoilt ones included."""
        self._leaders_first = sorted(self.members, key=lambda detector: detector.driver.follows)
        timed = [detector for detector in self._leaders_first if detector.driver.triggered]
        for detector in timed[1:]:
            if detector.driver.follows:
                detector.leader = timed[0]

    @property
    def last_exposure(self) -> float | None:
        """Seconds of the latest exposure of the first detector that has one, by read-back."""
        return next((d.last_exposure for d in self.members if d.last_exposure), None)

    def prove_settings(self) -> None:
        """Hold the instrument unless every detector is set as expected."""
        self._join()
        for detector in self.members:
            detector.prove_settings()

    def measure(
        self,
        exposure: float | None,
        meanwhile: Callable[[], None],
        repeats: int | None = None,
        beforehand: Callable[[], None] = lambda: None,
    ) -> dict[str, Signal]:
        """Each signal's mean over its detector's repeats. One with no exposure joins them all.

        `beforehand` is called once, when all is ready for the first trigger.
        """
        share, count, taken = self._share(exposure), repeats or self.repeats, defaultdict(Repeats)
        for repeat in range(count):
            due = [
                d
                for d in self._leaders_first
                if repeat < math.ceil(d.options.repeats * count / self.repeats)
                or d.leader
                or not d.driver.triggered
            ]
            for detector in due:
                detector.prepare(share)
            if not repeat:
                beforehand()
            self._expose(due, meanwhile)
            for detector in due:
                for name, signal in detector.read().items():
                    taken[name, detector].add(signal)
        shares = self._shares() if exposure else dict.fromkeys(self.members, 1.0)
        first = next((d for d in self.members if d.full_exposure), self.members[0])
        self.last_share = (1 if share == 1 else shares[first]) * count / self.repeats
        return {
            name: replace(signals.mean(), share=shares[detector] if detector.integrates else 1.0)
            for (name, detector), signals in taken.items()
        }

    def monitor(self, name: str, signals: Mapping[str, Signal]) -> float:
        """A scalar of a measurement as an intensity: counts are per full exposure."""
        if not (value := float(signals[name].values)) > 0:
            raise Fault(f"the monitor {name} reads {value:g}, which nothing can be divided by")
        return value / signals[name].share

    def _shares(self) -> dict[CheckedDetector, float]:
        """Each detector's latest exposure over its full one. One with none takes the first's."""
        first = next((d.last_share for d in self._leaders_first if d.last_share), 1.0)
        return {detector: detector.last_share or first for detector in self.members}

    def _share(self, exposure: float | None) -> float:
        """An exposure as a share of the full one, which is that of the first detector with one."""
        if exposure is None:
            return 1
        if not 0 < exposure < float("inf"):
            raise Refusal(f"an exposure must be a positive number of seconds, not {exposure}")
        if full := next((d.full_exposure for d in self.members if d.full_exposure), None):
            return exposure / full
        raise Refusal(f"the exposure cannot be set to {exposure:g} s: no detector has one to set")

    def _expose(self, detectors: Sequence[CheckedDetector], meanwhile: Callable[[], None]) -> None:
        for detector in detectors:
            if not detector.driver.triggered:
                detector.driver.listen()
        started: list[CheckedDetector] = []
        began, seconds = time.monotonic(), max(d.last_exposure or 0 for d in detectors)
        try:
            for detector in detectors:
                if detector.driver.triggered:
                    started.append(detector)
                    detector.trigger()
            if len(started) == 1:
                started[0].wait(meanwhile)
            else:
                self._wait_for_all(started, meanwhile)
            self.exposed += seconds
        except BaseException as problem:
            self.exposed += time.monotonic() - began
            for detector in started:
                with suppress(Fault):
                    detector.driver.abort()
            if isinstance(problem, Exception):  # A cancel does not wait; the next exposure will.
                self._join()
            raise

    def _wait_for_all(
        self, detectors: Sequence[CheckedDetector], meanwhile: Callable[[], None]
    ) -> None:
        """Wait for each in a thread of its own, so that the end of each is seen when it comes."""
        failures: list[BaseException] = []
        given_up = threading.Event()

        def refuse_if_given_up() -> None:
            if given_up.is_set():
                raise Interrupted("the exposure was given up")

        def wait(detector: CheckedDetector) -> None:
            try:
                detector.wait(refuse_if_given_up)
            except BaseException as failure:
                failures.append(failure)

        def check() -> None:
            if failures:
                raise failures[0]
            meanwhile()

        try:
            for detector in detectors:
                waiter = threading.Thread(target=wait, args=(detector,), daemon=True)
                waiter.start()
                self._waiters.append(waiter)
            self._join(check)
            check()
        finally:
            given_up.set()

    def _join(self, meanwhile: Callable[[], None] = lambda: None) -> None:
        """Wait until no detector is waited for, so that no old frame passes for the next."""
        for waiter in self._waiters:
            while waiter.is_alive():
                meanwhile()
                waiter.join(SLICE)
        self._waiters = []
