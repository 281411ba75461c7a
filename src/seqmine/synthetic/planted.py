"""The patterns planted in the generated logs, and the settings that bring each to the top.

The settings suit 2,000 sequences or more. In a smaller log, chance can hide a pattern.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from seqmine.synthetic.catalogue import ATTRIBUTES, LABEL, WEIGHTS

WEB_ATTRIBUTES = 5


@dataclass(frozen=True)
class Planted:
    """A pattern that `getattr(seqmine, miner)(data, **options)` finds among its first rows."""

    story: str
    pattern: list[Any]  # nested as in `Patterns.to_dicts()`
    miner: str
    options: dict[str, Any]
    segment: dict[str, str] = field(default_factory=dict)

    def row_in(self, rows: Iterable[dict[str, Any]]) -> int | None:
        """Its place among a result's rows, from 1."""
        places = (
            place
            for place, row in enumerate(rows, 1)
            if row["pattern"] == self.pattern and row.get("segment", {}) == self.segment
        )
        return next(places, None)


COMMON_PATH = Planted(
    "About a third of the customers take up baking.",
    [["Flour"], ["Cake tin"], ["Icing sugar"]],
    "frequent",
    {"min_support": "2%", "min_length": 3, "no_repeats": True},
)
STEADY_CHAIN = Planted(
    "Coffee corners sell all year. The summer fad drops out.",
    [["Espresso machine"], ["Coffee grinder"], ["Milk frother"]],
    "utility",
    {"min_utility": "2%", "max_period": "7d", "max_lability": "3d", "min_length": 2},
)
SUMMER_FAD = Planted(
    "Garden furniture earns well, but only in early summer.",
    [["Garden sofa"], ["Parasol"]],
    "utility",
    {"min_utility": "2%", "min_length": 2},
)
REGULAR_BASKET = Planted(
    "Cat owners restock every two weeks.",
    [["Cat food", "Cat litter"]],
    "periodic",
    {"min_sequences": "1%", "max_period": "16d", "max_std": "2d", "min_length": 2},
)
HEAVY_PATH = Planted(
    "Skin care is rarer than baking, but its items weigh most.",
    [["Face serum"], ["Night cream"]],
    "weighted",
    {"weights": WEIGHTS, "min_support": "2%", "min_length": 2},
)
SEGMENT_PATH = Planted(
    "Young customers in the north go camping.",
    [["Tent"], ["Sleeping bag"], ["Camping stove"]],
    "segments",
    {"min_support": "3%", "min_length": 3},
    {"region": "North", "age": "18-29"},
)
CHURN_PATH = Planted(
    "Customers whose earphones need mending tend to leave.",
    [["Budget earphones"], ["Repair kit"]],
    "significant",
    {},
)

# What `read` needs to be told for the shop's attributes and label.
SHOP_COLUMNS: dict[str, Any] = {"attributes": list(ATTRIBUTES), "label": LABEL}
SHOP = (COMMON_PATH, STEADY_CHAIN, SUMMER_FAD, REGULAR_BASKET, HEAVY_PATH, SEGMENT_PATH, CHURN_PATH)

ONE_VISIT = Planted(
    "Three visitors in ten search and buy within one visit.",
    [[[["Search"], ["Product"], ["Basket"], ["Checkout"]]]],
    "frequent",
    {"min_support": "2%", "min_length": 4},
)
LATER_DAY = Planted(
    "Some read the prices, and sign up on a later day.",
    [[[["Pricing"]]], [[["Sign up"]]]],
    "frequent",
    {"min_support": "2%", "min_length": 2, "exclude": ["Search", "Product", "Basket"]},
)
SAME_DAY = Planted(
    "One segment reads the help, and comes back that day to get in touch.",
    [[[["Help"]], [["Contact"]]]],
    "segments",
    {"min_support": "3%", "min_length": 2, "by": ["attribute1"]},
    {"attribute1": "v2"},
)
WEB = (ONE_VISIT, LATER_DAY, SAME_DAY)


def is_all_planted(rows: Iterable[dict[str, Any]]) -> bool:
    """Whether a result's rows are the shop's planted patterns, and no others."""
    return sorted(row["pattern"] for row in rows) == sorted(one.pattern for one in SHOP)


def web_columns(attributes: int = WEB_ATTRIBUTES) -> dict[str, Any]:
    """What `read` needs to be told for the web log's nesting and attributes."""
    names = [f"attribute{number}" for number in range(1, attributes + 1)]
    return {"levels": ["day", "visit"], "attributes": names}
