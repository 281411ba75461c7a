"""The results as Markdown tables."""

import statistics
from typing import Any

from benchmarks.bench import Row

_HEADINGS = {
    "warm_1_s": "Warm, 1 job (s)",
    "warm_2_s": "Warm, 2 jobs (s)",
    "two_jobs_x": "Gain from 2 jobs",
    "command_s": "Whole command (s)",
    "peak_mb": "Peak (MB)",
    "peer_own_s": "Peer in-process (s)",
    "peer_whole_s": "Peer whole (s)",
    "peer_mb": "Peer peak (MB)",
    "warm_1_x": "In-process / warm, 1 job",
    "warm_2_x": "In-process / warm, 2 jobs",
    "warm_whole_x": "Whole / warm, 2 jobs",
    "mining_x": "Mining alone",
    "times_info": "Times the time of info",
    "command_x": "Whole / whole",
    "first_s": "First run (s)",
    "later_s": "Later runs (s)",
    "cluster_s": "Cluster (s)",
    "median_task_s": "Median task (s)",
    "longest_task_s": "Longest task (s)",
    "all_tasks_s": "All tasks (s)",
    "coordinating_s": "Client and scheduler CPU (s)",
    "time_s": "Time (s)",
    "read_s": "Read (s)",
    "mine_s": "Mine (s)",
    "event_ns": "Time per event (ns)",
    "event_bytes": "Store per event (bytes)",
    "paper_mb": "Paper (MB)",
    "plain_candidates": "Candidates with no period",
    "mlps": "Cut by MLPS",
    "spared_percent": "Candidates spared (%)",
}
_DECIMALS = {"s": 2, "x": 1, "mb": 0, "ns": 0}


def markdown(results: dict[str, Any]) -> str:
    parts = ["# Benchmarks"]
    for suite in results.values():
        for title, rows in suite["tables"].items():
            parts += [f"## {title}", table(rows)]
        parts += [f"```text\n{suite['error']}\n```"] if suite["error"] else []
        parts.append(f"Measured on {suite['machine']}.")
    return "\n\n".join(parts) + "\n"


def table(rows: list[Row]) -> str:
    columns = list(rows[0])
    lines = [
        [_HEADINGS.get(column, column.replace("_", " ").capitalize()) for column in columns],
        ["---" if isinstance(rows[0][column], str) else "--:" for column in columns],
        *([_cell(column, row.get(column)) for column in columns] for row in rows + _means(rows)),
    ]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _means(rows: list[Row]) -> list[Row]:
    """A last row with the geometric mean of each ratio and the mean of each share, if any."""
    for unit, label, mean in (
        ("_x", "Geometric mean", statistics.geometric_mean),
        ("_percent", "Mean", statistics.fmean),
    ):
        columns = {name: [row[name] for row in rows] for name in rows[0] if name.endswith(unit)}
        if means := {name: mean(values) for name, values in columns.items() if None not in values}:
            return [{"case": f"**{label}**", **means}]
    return []


def _cell(column: str, value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, bool):
        return "yes" if value else "**NO**"
    if isinstance(value, int):
        return f"{value:,}"
    unit = column.rpartition("_")[2]
    decimals = 3 if unit == "s" and value < 0.1 else _DECIMALS.get(unit, 1)
    return f"{value:,.{decimals}f}{'x' if unit == 'x' else ''}"
