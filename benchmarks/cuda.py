"""A large search on a GPU and on one CPU thread: `python -m benchmarks.cuda`.

The pool has 10,000 candidates of 20 inputs. The first step includes a fit; the next ten do not.
"""

import time

import numpy as np
import torch

from labscout.search import Pool, Search

from .trials import table

FITS = {
    "map, 2,000 results": (2000, "map"),
    "auto, 2,000 results": (2000, "auto"),
    "mcmc, 250 results": (250, "mcmc"),
    "deep 1000-500-50, 2,000 results": (2000, {"kind": "deep", "layers": (1000, 500, 50)}),
}


def seconds(results: int, fit: object, device: str) -> tuple[float, float]:
    """The time of the first step, and the mean of the next ten."""
    points = np.random.default_rng(0).random((10_000, 20))
    values = np.sin(4 * points[:, :5]).sum(axis=1)
    search = Search(Pool(points), "ei", model={"fit": fit, "device": device})
    search.warm_start(points[:results], values[:results])
    clock = [time.perf_counter()]
    for _ in range(11):
        search.tell(pick := search.ask(), values[pick.index])
        clock.append(time.perf_counter())
    return clock[1] - clock[0], (clock[-1] - clock[1]) / 10


def main() -> None:
    """Print both devices' times for each fitter, once its libraries are loaded."""
    rows = {}
    for name, (results, fit) in FITS.items():
        seconds(100, fit, "cuda")
        times = np.transpose([seconds(results, fit, device) for device in ("cpu", "cuda")])
        rows[name] = [f"{t:.3g}" for t in times.ravel()]
    print(torch.cuda.get_device_name())
    table(["seconds", "fit, CPU", "fit, GPU", "step, CPU", "step, GPU"], rows)


if __name__ == "__main__":
    main()
