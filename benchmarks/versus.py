"""The suites that time seqmine beside its peers."""

import statistics
from collections.abc import Sequence
from pathlib import Path

from benchmarks.answers import compare, read_answer
from benchmarks.bench import Bench, Row, Rows
from benchmarks.cases import CASES, Case
from benchmarks.peers import Peer, PeerRun, write_tidy_copy
from benchmarks.process import SEQMINE, BenchmarkError, flags, in_worker, measure

# The measure that is compared. `periodic` has none, since MPFPS defines its periods differently.
_TAGS = {"utility": "UTIL", "frequent": "SUP"}


def versus(suite: str, bench: Bench) -> Rows:
    output = bench.scratch / "seqmine.spmf"
    for case in CASES[suite][: 1 if bench.quick else None]:
        peers = [peer for peer in bench.peers if peer.suite == suite and case.has_peer]
        measure([*_command(case, bench), output])  # for comparing the answers
        # The sides take turns, so that a slow spell of the machine falls on both.
        rounds = [
            (_time_seqmine(case, bench), *(run_peer(peer, case, bench) for peer in peers))
            for _ in range(bench.repeats)
        ]
        own, *theirs = zip(*rounds, strict=True)
        ours = {name: statistics.median_high(row[name] for row in own) for name in own[0]}
        ours |= {"two_jobs_x": ours["warm_1_s"] / ours["warm_2_s"]}
        yield f"{suite}: seqmine", {"case": case.name, **ours}
        for peer, runs in zip(peers, theirs, strict=True):
            row = compare_with_peer(peer, runs, case, bench, ours, output)
            yield f"{suite}: beside {peer.name}", row


def _command(case: Case, bench: Bench) -> list[str | Path]:
    return [*SEQMINE, case.miner, bench.data / case.file, *flags(case.options), "--jobs", "2", "-o"]


def _time_seqmine(case: Case, bench: Bench) -> Row:
    path, repeats = bench.data / case.file, min(bench.repeats, 3)
    warm = in_worker("warm", miner=case.miner, path=path, options=case.options, repeats=repeats)
    whole = measure([*_command(case, bench), bench.scratch / "seqmine.parquet"])
    return {**warm, "command_s": whole.seconds, "peak_mb": whole.peak_mb}


def _output_of(peer: Peer, bench: Bench) -> Path:
    return bench.scratch / f"peer-{abs(hash(peer))}.txt"


def run_peer(peer: Peer, case: Case, bench: Bench) -> PeerRun:
    source, output = bench.scratch / "peer-input.txt", _output_of(peer, bench)
    write_tidy_copy(bench.data / case.file, source)
    output.unlink(missing_ok=True)
    run = peer.run({"input": source, "output": output, **case.options})
    if not output.exists():
        raise BenchmarkError(f"{peer.name} wrote nothing to {{output}} on {case.name}.")
    return run


def compare_with_peer(
    peer: Peer, runs: Sequence[PeerRun], case: Case, bench: Bench, ours: Row, our_output: Path
) -> Row:
    """The peer's median run against ours, and whether its last answer agrees."""
    run = sorted(runs, key=lambda run: run.whole_seconds)[len(runs) // 2]
    agrees, checked = None, "time only"
    if tag := _TAGS.get(case.miner):
        answers = read_answer(our_output, tag), read_answer(_output_of(peer, bench), tag)
        agrees, checked = compare(*answers, min_length=run.min_length, top="top" in case.options)
    return {
        "case": case.name,
        "peer_own_s": run.own_seconds,
        "peer_whole_s": run.whole_seconds,
        "peer_mb": run.peak_mb,
        "warm_1_x": run.own_seconds and run.own_seconds / ours["warm_1_s"],
        "warm_2_x": run.own_seconds and run.own_seconds / ours["warm_2_s"],
        "warm_whole_x": run.whole_seconds / ours["warm_2_s"],
        "command_x": run.whole_seconds / ours["command_s"],
        "agrees": agrees,
        "checked": checked,
    }
