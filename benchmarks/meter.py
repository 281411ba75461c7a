"""Run a command, and record its time and peak memory: meter.py REPORT CAP_BYTES COMMAND...

A child's peak memory starts from its parent's, so the parent has to be this small script.
"""

import json
import os
import resource
import sys
import time


def main(report: str, cap: str, *command: str) -> None:
    if int(cap):
        resource.setrlimit(resource.RLIMIT_AS, (int(cap), int(cap)))
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    measured = {
        "seconds": time.perf_counter() - start,
        "peak_mb": usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6,
        "status": os.waitstatus_to_exitcode(status),
    }
    with open(report, "w") as file:  # noqa: PTH123
        json.dump(measured, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
