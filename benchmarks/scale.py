"""A 1,000 × 1,000 grid with 2,000 measurements: `python -m benchmarks.scale`.

The default strategy makes every pick. Nothing is prepared ahead, so refits count in full.
"""

import argparse
import gc
import resource
import time

import numpy as np

from labscout.search import Grid, Search

from .decision import measure


def main() -> None:
    """Print the time of a decision, the peak memory, and the time to resume."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measurements", type=int, default=2000)
    count = parser.parse_args().measurements

    def make() -> Search:
        return Search(Grid([np.linspace(0, 1, 1000)] * 2), budget=count + 1)

    search, rng, told, times = make(), np.random.default_rng(0), [], []
    for _ in range(count):
        start = time.perf_counter()
        pick = search.ask()
        told.append((pick.point, measure(pick.point, rng)))
        search.tell(*told[-1])
        times.append(time.perf_counter() - start)
    checkpoint, expected = search.checkpoint(), search.ask()
    start = time.perf_counter()
    search.regions()
    last = times[-count // 5 :]
    print(f"regions: {time.perf_counter() - start:.1f} s")
    print(f"decision, last {len(last)}: mean {np.mean(last):.3f} s, slowest {max(last):.2f} s")
    for saved in (checkpoint, None):
        del search
        gc.collect()
        start, search = time.perf_counter(), make()
        for point, value in told:
            search.tell(point, value)
        if saved:
            search.restore(*saved)
        if search.ask().index != expected.index:
            raise SystemExit("The resumed search made another pick.")
        source = "from its checkpoint" if saved else "without a checkpoint"
        print(f"resume {source}: {time.perf_counter() - start:.1f} s")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    main()
