"""The report's time and size, and the live page's latency and cost, in Chromium.

python -m benchmarks.page
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

from labscout.campaign.campaign import Campaign
from labscout.campaign.config.file import read_settings
from labscout.campaign.follow import Follower
from labscout.campaign.opening import open_campaign
from labscout.campaign.store.columns import CORRECTED
from labscout.campaign.store.reader import OK
from labscout.campaign.store.state import set_state
from labscout.campaign.store.writer import StoreWriter
from labscout.common.signals import SPECTRUM, Signal
from labscout.instruments import Reading
from labscout.instruments.standins.synthetic import synthetic_sample
from labscout.report.page import write_report

SIZES, REPEATS, ADDED, SECONDS_A_STEP = (200, 5000), 3, 12, 1.0
QUIET = ["background-networking", "component-update", "sync", "quic"]
CAMPAIGN = """
name: page
store: page.zarr
instrument:
  axes:
    x: {{range: [0, 39.6], step: 0.4, units: um}}
    y: {{range: [0, 39.6], step: 0.4, units: um}}
features:
  calcite: {{kind: band, range: [1060, 1112], baseline: linear}}
maximize: calcite
budget: {budget}
"""
SAMPLE = synthetic_sample(0)
GRID = 0.4 * np.random.default_rng(0).permutation(np.argwhere(np.ones((100, 100))))


def measure(campaign: Campaign) -> float:
    """Take the next point of the shuffled grid, and return when its row was committed."""
    point, now = GRID[campaign.count], time.time()
    spectrum = SAMPLE.spectrum(point)
    reading = Reading(point, {SPECTRUM: Signal(spectrum, SAMPLE.axis)}, None, now, now)
    campaign.begin_step(point, "benchmark")
    campaign.record(reading)
    committed = time.perf_counter()
    campaign.finish_step(point, campaign.extract(reading), reading)
    return committed


def fill(file: Path, size: int) -> None:
    """Write a store's rows at once. The campaign that next opens it computes their features."""
    file.write_text(CAMPAIGN.format(budget=size + ADDED))
    with open_campaign(read_settings(file)) as campaign:
        measure(campaign)
        points, rows = GRID[1:size], slice(1, size)
        columns = {
            "target": points,
            "position": points,
            "reason": "benchmark",
            "ended": time.time(),
        }
        spectra = np.array([SAMPLE.spectrum(point) for point in points])
        StoreWriter(campaign.path).write(
            rows, columns | {SPECTRUM: spectra, CORRECTED.key(SPECTRUM): spectra}, OK
        )


def shown(page: Page, selector: str, since: float) -> float:
    """Seconds until the page holds something and has painted it."""
    page.wait_for_selector(selector, state="attached", timeout=300_000)
    page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
    return time.perf_counter() - since


def time_report(store: Path, page: Page) -> dict[str, str]:
    out, used = store.with_suffix(".html"), []
    for _ in range(REPEATS):
        began = time.process_time()
        write_report(Follower(store), out)
        used.append(time.process_time() - began)
    page.goto("about:blank")
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})

    def busy(selector: str) -> float:
        """The processor time of the page's thread, once it has painted something."""
        shown(page, selector, 0)
        metrics = session.send("Performance.getMetrics")["metrics"]
        return next(one["value"] for one in metrics if one["name"] == "TaskDuration")

    page.goto(out.as_uri(), timeout=300_000)
    times = [busy("#spectrum .js-line")]
    for step in range(10):
        page.evaluate("step => choose(step)", step)
        times.append(busy(f"#step-title:text-is('Step {step}')"))
    return {
        "report: written in (s of processor time)": spread(used),
        "report: size (MB)": f"{out.stat().st_size / 1e6:.1f}",
        "report: opens in (s of processor time)": f"{times[0]:.1f}",
        "report: a chosen step shows in (s of processor time)": spread(np.diff(times).tolist()),
    }


def time_live(campaign: Campaign, page: Page) -> dict[str, str]:
    command = [sys.executable, "-m", "labscout.cli", "watch", campaign.path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        try:
            assert watch.stdout
            page.goto(re.findall(r"http\S+", watch.stdout.readline())[0])
            shown(page, "#map .hm", 0)
            server, delays = psutil.Process(watch.pid), []
            server.cpu_percent()
            for _ in range(ADDED):
                committed = measure(campaign)
                newest = f"#step-title:text-is('Step {campaign.count - 1}')"
                delays.append(shown(page, newest, committed))
                time.sleep(max(0, SECONDS_A_STEP - delays[-1]))
            share = server.cpu_percent()
        finally:
            watch.terminate()
    return {
        "live: a new measurement shows in (s)": spread(delays),
        "live: the longest of those (s)": f"{max(delays):.2f}",
        "live: the server's share of one core (%)": f"{share:.0f}",
    }


def spread(seconds: list[float]) -> str:
    return f"{np.mean(seconds):.2f} ± {np.std(seconds, ddof=1) / len(seconds) ** 0.5:.2f}"


def main() -> None:
    columns = []
    with sync_playwright() as playwright:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in QUIET)]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        for size in SIZES:
            with tempfile.TemporaryDirectory() as folder:
                fill(file := Path(folder, "page.yaml"), size)
                with open_campaign(read_settings(file)) as campaign:
                    campaign.search.refit()
                    campaign.save_checkpoint()
                    set_state(campaign.path, "running")
                    columns.append(time_report(campaign.path, page) | time_live(campaign, page))
    print("| measurements |", " | ".join(map(str, SIZES)), "|\n|---|" + "---|" * len(SIZES))
    for name in columns[0]:
        print("|", " | ".join([name, *(column[name] for column in columns)]), "|")


if __name__ == "__main__":
    main()
