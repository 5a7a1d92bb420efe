"""The mean of a signal's repeated exposures."""

from dataclasses import replace

import numpy as np

from ..common.signals import Signal


class Repeats:
    """Gathers one signal's exposures at a point. Frames are summed as they come, to save memory."""

    def __init__(self) -> None:
        self._signals: list[Signal] = []

    def add(self, signal: Signal) -> None:
        """Take one more exposure."""
        if self._signals and signal.values.ndim == 2:
            total = np.add(self._signals[0].values, signal.values, dtype=float)
            self._signals[0] = replace(self._signals[0], values=total)
            signal = replace(signal, values=np.empty(0))
        self._signals.append(signal)

    def mean(self) -> Signal:
        """One signal from them all. A single frame keeps its own pixel type."""
        first, signals = self._signals[0], self._signals
        if len(signals) == 1 and first.values.ndim != 1:
            return first
        stack = None if first.values.ndim == 2 else np.array([one.values for one in signals])
        lives = [one.live for one in signals if one.live]
        return replace(
            first,
            values=first.values / len(signals) if stack is None else np.asarray(stack.mean(axis=0)),
            saturated=np.asarray(np.any([np.asarray(one.saturated) for one in signals], axis=0)),
            live=float(np.mean(lives)) if lives else None,
            repeats=stack if first.values.ndim == 1 else None,
        )
