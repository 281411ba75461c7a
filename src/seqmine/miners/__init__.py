"""One file for each miner, with its options, its description (`MINER`) and its function."""

import importlib
from typing import TYPE_CHECKING

from seqmine import MINERS
from seqmine.core.options.declare import one_of

if TYPE_CHECKING:
    from seqmine.results.description import Miner


def described(name: str) -> "Miner":
    module = importlib.import_module(f"seqmine.miners.{one_of(*MINERS)(name, 'miner')}")
    miner: Miner = module.MINER
    return miner
