"""What is timed inside a seqmine process: worker.py TASK JSON_ARGUMENTS prints a JSON answer."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

import seqmine
from seqmine.synthetic.planted import web_columns

Options = dict[str, Any]


def _timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work(*arguments, **options)
    return time.perf_counter() - start, result


def _mine(miner: str, path: str, options: Options) -> Any:
    return getattr(seqmine, miner)(seqmine.read(path), **options)


def warm(miner: str, path: str, options: Options, repeats: int) -> Options:
    """The median time to read, mine and build the result, after one run that loads the kernels."""
    answer: Options = {"patterns": len(_mine(miner, path, options))}
    for jobs in (1, 2):
        times = [_timed(_mine, miner, path, options | {"jobs": jobs})[0] for _ in range(repeats)]
        answer[f"warm_{jobs}_s"] = statistics.median(times)
    return answer


def stages_warm(miner: str, path: str, options: Options, repeats: int) -> Options:
    """Median times to read and to mine, after a short run that loads the kernels."""
    mine, reads, mines = getattr(seqmine, miner), [], []
    mine(seqmine.read(path), **options | {"max_length": 2} if "max_length" in options else options)
    for _ in range(repeats):
        read_seconds, data = _timed(seqmine.read, path)
        mine_seconds, found = _timed(mine, data, **options)
        reads.append(read_seconds)
        mines.append(mine_seconds)
    answer = {"patterns": len(found), "supports": found["support"].sum()}
    return answer | {"read_s": statistics.median(reads), "mine_s": statistics.median(mines)}


def searches(miner: str, path: str, settings: list[Options]) -> Options:
    """The work that each setting takes."""
    data = seqmine.read(path)
    stats = [getattr(seqmine, miner)(data, **options).stats for options in settings]
    return {"searches": [{"candidates": one.candidates, "pruned": one.pruned} for one in stats]}


def write_web(path: str, sequences: int) -> Options:
    seconds, log = _timed(seqmine.generate, "web", sequences=sequences)
    log.write_parquet(path)
    return {"generate_s": seconds}


def write_copies(source: str, path: str, copies: int, key: str) -> Options:
    """The table, several times over. Each copy has its own sequences."""
    table = pl.read_csv(source, infer_schema=False).lazy()
    parts = [table.with_columns(pl.col(key) + f"-{copy}") for copy in range(copies)]
    pl.concat(parts).sink_csv(path)
    return {}


def stages(miner: str, path: str, reading: Options, settings: list[Options]) -> Options:
    """Read a large file once, and mine it at each setting."""
    read_seconds, data = _timed(seqmine.read, path, **reading)
    mine = getattr(seqmine, miner)
    for options in settings:
        mine(data.take(np.arange(min(len(data), 1000))), **options | {"max_length": 1})
    mined = []
    for options in settings:
        seconds, found = _timed(mine, data, **options)
        mined.append({"mine_s": seconds, "patterns": len(found)})
    size = {"sequences": len(data), "events": len(data.items), "store_bytes": _store_bytes(data)}
    return {**size, "read_s": read_seconds, "mined": mined}


def web_stages(path: str, settings: list[Options]) -> Options:
    return stages("segments", path, web_columns(), settings)


def _store_bytes(data: Any) -> int:
    parts = [*vars(data).values(), *(attribute.codes for attribute in data.attributes)]
    arrays = sum(part.nbytes for part in parts if isinstance(part, np.ndarray))
    return arrays + sum(int(part.estimated_size()) for part in parts if isinstance(part, pl.Series))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
