"""The stated limits of a search. Input past one is refused before anything is allocated."""

MAX_CANDIDATES = 5_000_000
MAX_INPUTS = 1_000
MAX_TABLE_CELLS = 50_000_000
MAX_MEASUREMENTS = 10_000
MAX_COMPONENTS = 30


def check_size(candidates: int, inputs: int) -> None:
    """Refuse a space with too many candidates or inputs. Each category counts as an input."""
    if not 1 <= inputs <= MAX_INPUTS:
        raise ValueError(
            f"A space needs 1 to {MAX_INPUTS:,} inputs, each category counting as one; "
            f"this one has {inputs:,}. Leave out columns that only name or number the rows."
        )
    most = min(MAX_CANDIDATES, MAX_TABLE_CELLS // inputs)
    if candidates > most:
        raise ValueError(
            f"{candidates:,} candidates are more than the limit of {most:,} for {inputs} "
            "inputs. Use a larger step, a narrower range or a shorter table."
        )


def check_components(count: int | None) -> None:
    """Refuse a number of components that cannot be had."""
    if count is not None and count not in range(1, MAX_COMPONENTS + 1):
        raise ValueError(f"`components` is a whole number from 1 to {MAX_COMPONENTS}, or None.")


def check_measurements(count: int) -> None:
    """Refuse more measurements than one exact Gaussian process can hold."""
    if count > MAX_MEASUREMENTS:
        raise ValueError(
            f"{count:,} measurements, earlier results included, are more than the limit of "
            f"{MAX_MEASUREMENTS:,}. Lower the budget, or split the sample into several campaigns."
        )
