"""Write a click log as a folder with a Parquet file for each day: daily_log.py FOLDER EVENTS

Visitors come back at random, so each one's 20 or so clicks are spread over many files.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

DAYS, CLICKS_EACH, PAGES, INTERESTS = 50, 20, 1000, 25
_FIRST_DAY, _DAY = 1_735_689_600_000_000, 86_400_000_000


def write_log(folder: Path, events: int) -> None:
    random, rows = np.random.default_rng(0), events // DAYS
    names = pl.Series([f"page {number}" for number in range(PAGES)])
    prices = random.integers(1, 100, PAGES)
    folder.mkdir(parents=True)
    for day in range(DAYS):
        visitors = random.integers(events // CLICKS_EACH, size=rows)
        ranks = (PAGES ** random.random(rows)).astype(np.int64)  # Zipf's law
        # Half of the clicks follow the visitor's own interest.
        shifts = random.integers(2, size=rows) * (visitors % INTERESTS) * (PAGES // INTERESTS)
        pages = (ranks + shifts) % PAGES
        times = _FIRST_DAY + day * _DAY + np.arange(rows) * (_DAY // rows)
        columns = {"sequence": visitors, "time": pl.Series(times).cast(pl.Datetime("us"))}
        frame = pl.DataFrame(columns | {"item": names.gather(pages), "value": prices[pages]})
        frame.write_parquet(folder / f"day-{day:02}.parquet")


if __name__ == "__main__":
    write_log(Path(sys.argv[1]), int(sys.argv[2]))
