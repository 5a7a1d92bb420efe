"""Numbers as people read them."""

import numpy as np


def number(value: float, digits: int = 6, *, at_least: bool = False) -> str:
    """A value to some significant digits, with an exponent only if it is very large or small."""
    rounded = float(f"{value:.{digits}g}")
    if rounded and not 1e-4 <= abs(rounded) < 1e7:
        text = np.format_float_scientific(rounded, trim="-", exp_digits=1)
    else:
        text = np.format_float_positional(rounded, trim="-")
    return f"at least {text}" if at_least else text


def percent(chance: float) -> str:
    """A chance, which is never called certain or nil."""
    return ">99%" if chance > 0.99 else "<1%" if chance < 0.01 else f"{chance:.0%}"


def duration(seconds: float) -> str:
    """A span of time, to the precision that planning needs."""
    if seconds < 100:
        return f"{number(seconds, 2)} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{number(seconds / 60, 2)} min"
