"""The cases on which seqmine runs beside a peer."""

from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from benchmarks.process import flags


@dataclass(frozen=True)
class Case:
    miner: str
    file: str
    options: dict[str, Any]
    # Names the case where its flags are too long to.
    label: str = ""
    has_peer: bool = True

    @property
    def name(self) -> str:
        return f"{PurePath(self.file).stem} {self.label or ' '.join(flags(self.options))}"


RETAIL = "events/online_retail.csv.gz"
RETAIL_COLUMNS: dict[str, Any] = {
    "sequence": "CustomerID",
    "time": "InvoiceDate",
    "item": "Description",
    "quantity": "Quantity",
    "price": "UnitPrice",
}
_PLAIN = {
    "SIGN": "plain/SIGN.txt",
    "LEVIATHAN": "plain/LEVIATHAN.txt",
    "kosarak10k": "plain/kosarak10k.txt",
    "FIFA": "plain/FIFA.dat",
    "BMS1": "plain/BMS1.txt",
    "BIKE": "plain/BIKE.txt",
}
_PERIODS: dict[str, Any] = {"max_period": 20, "max_std": 10, "min_sequences": 1}
# MPFPS has no ratios, so beside it both miners ask for a number of occurrences instead.
_LIKE_MPFPS = _PERIODS | {"min_occurrences": 2}
_MHUPFPS = _PERIODS | {"min_occurrences": 1, "min_support_ratio": 0.1, "min_utility_ratio": 0.01}


def _frequent(varied: str, fixed: dict[str, Any], **amounts: int) -> list[Case]:
    return [Case("frequent", _PLAIN[name], {varied: n} | fixed) for name, n in amounts.items()]


CASES = {
    "utility": [
        Case("utility", f"utility/{name}.txt", {"min_utility": amount})
        for name, amount in {"Scalability_10K": 1645, "Leviathan": 11991, "SIGN": 7611}.items()
    ],
    "frequent": _frequent(
        "min_support", {}, kosarak10k=15, BMS1=37, BIKE=4, SIGN=52, LEVIATHAN=59, FIFA=3161
    ),
    "closed": _frequent(
        "min_support", {"closed": True}, BMS1=45, BIKE=10, SIGN=146, LEVIATHAN=233, FIFA=6320
    ),
    "top": _frequent(
        "top", {"min_support": 1}, kosarak10k=2000, BIKE=5000, SIGN=10000, LEVIATHAN=1000, FIFA=200
    ),
    "periodic": [
        Case("periodic", _PLAIN[name], options, label, has_peer=options is _LIKE_MPFPS)
        for label, options in {"like MPFPS": _LIKE_MPFPS, "as in MHUPFPS": _MHUPFPS}.items()
        for name in ("BIKE", "FIFA", "LEVIATHAN")
    ],
}
