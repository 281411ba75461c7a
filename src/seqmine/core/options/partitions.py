"""Options that say where a log is held. Reading takes them, and so does a miner, which may read."""

from collections.abc import Mapping
from os import PathLike
from typing import Annotated, Any, TypedDict

from seqmine.core.memory import byte_count
from seqmine.core.options.declare import Option, Panel, whole_number

RUNNING = Panel("Running").ranked(30)
_MOST_PARTITIONS = 100_000


class PartitionOptions(TypedDict, total=False):
    memory: Annotated[
        str | int | None,
        Option(
            "Keep a log that needs more, such as 2GB, in partitions. By default, most of the "
            "machine's.",
            "SIZE",
            check=byte_count,
            panel=RUNNING,
        ),
    ]
    partitions: Annotated[
        int | None,
        Option(
            "Keep the log in this many partitions, even if it fits.",
            "N",
            check=whole_number(1, _MOST_PARTITIONS),
            panel=RUNNING,
        ),
    ]
    temp_dir: Annotated[
        str | PathLike[str] | None,
        Option("The folder for partitions.", "FOLDER", panel=RUNNING),
    ]
    scheduler: Annotated[
        str | None, Option("Use the Dask cluster at this address.", "ADDRESS", panel=RUNNING)
    ]
    client: Annotated[
        Any, Option("Use this Dask client's cluster.", panel=RUNNING, python_only=True)
    ]


def cluster_in(options: Mapping[str, Any]) -> Any:
    return options.get("scheduler") or options.get("client")
