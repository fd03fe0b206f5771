"""Measure the time and the peak memory of `simstudy analyze` on a large CSV file.

python -m benchmarks.large_csv [--megabytes 500]
"""

import argparse
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil


def write_table(path: Path, size: int) -> None:
    rng, rows = np.random.default_rng(0), 100_000
    columns = {"id": np.arange(rows), "group": rng.choice(["drug", "placebo"], rows)}
    columns |= {"x": rng.normal(size=rows), "y": rng.normal(size=rows)}
    columns |= {"z": rng.normal(size=rows).round(3), "count": rng.integers(0, 100, rows)}
    header, _, body = pd.DataFrame(columns).to_csv(index=False).partition("\n")
    with path.open("w", newline="") as file:
        file.writelines([f"{header}\n", *[body] * max(1, size // len(body))])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=500)
    with tempfile.TemporaryDirectory() as folder:
        write_table(path := Path(folder, "large.csv"), parser.parse_args().megabytes * 10**6)
        began, peak = time.perf_counter(), 0
        process = psutil.Popen([sys.executable, "-m", "simstudy", "analyze", path, "mean(x)"])
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.01)
        seconds, size = time.perf_counter() - began, path.stat().st_size
    print(f"{size / 1e6:.0f} MB: {seconds:.1f} s, {peak / 1e6:.0f} MB ({peak / size:.1f}x)")


if __name__ == "__main__":
    main()
