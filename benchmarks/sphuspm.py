"""The SPHUSPM paper's grid: memory beside its Table 9, and what MLPS prunes."""

from itertools import product
from typing import NamedTuple

from benchmarks.bench import Bench, Rows
from benchmarks.process import SEQMINE, flags, in_worker, measure


class Grid(NamedTuple):
    periods: tuple[str, str]
    labilities: tuple[str, str]
    utilities: tuple[str, str]
    # Table 9's memory, with the period varying slowest and the utility fastest.
    paper_mb: tuple[float, ...]


_GRIDS = {
    "Kosarak10k": Grid(
        ("0.5%", "1%"),
        ("0.5%", "1%"),
        ("1.69%", "1.74%"),
        (238.70, 236.87, 248.66, 242.95, 248.30, 247.64, 250.92, 248.94),
    ),
    "Leviathan": Grid(
        ("0.5%", "1%"),
        ("0.5%", "1%"),
        ("1%", "1.25%"),
        (666.37, 648.24, 674.32, 662.90, 676.01, 666.23, 681.99, 678.90),
    ),
    "SIGN": Grid(
        ("1%", "2%"),
        ("5%", "10%"),
        ("1.2%", "1.7%"),
        (306.42, 306.32, 307.49, 306.68, 307.60, 306.81, 310.12, 307.75),
    ),
}


def sphuspm(bench: Bench) -> Rows:
    for name, grid in list(_GRIDS.items())[: 1 if bench.quick else None]:
        path = bench.data / "utility" / f"{name}.txt"
        stable = [
            {"max_period": period, "max_lability": lability, "min_utility": utility}
            for period, lability, utility in product(grid.periods, grid.labilities, grid.utilities)
        ]
        settings = stable + [options | {"without": "MLPS"} for options in stable]
        work = in_worker("searches", miner="utility", path=path, settings=settings)["searches"]
        for options, search, without, paper_mb in zip(
            stable, work, work[len(stable) :], grid.paper_mb, strict=False
        ):
            run = measure(
                [*SEQMINE, "utility", path, *flags(options), "-o", bench.scratch / "p.csv"]
            )
            without_mlps = without["candidates"]
            row = {
                "case": name,
                **options,
                "command_s": run.seconds,
                "peak_mb": run.peak_mb,
                "paper_mb": paper_mb,
                "without_mlps": without_mlps,
                "candidates": search["candidates"],
                "mlps": search["pruned"]["MLPS"],
                "spared_percent": 100 * (1 - search["candidates"] / without_mlps),
            }
            yield "sphuspm: the paper's grid (it reports 46.5% spared, over six data sets)", row
