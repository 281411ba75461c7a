"""`generate`: a synthetic event table."""

from functools import partial
from typing import Annotated, Literal, TypeAlias, TypedDict, Unpack

import numpy as np
import polars as pl

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option, worded
from seqmine.core.options.declare import Option, one_of, whole_number, with_options
from seqmine.synthetic.planted import WEB_ATTRIBUTES
from seqmine.synthetic.shop import shop_events
from seqmine.synthetic.web import web_events

# Sequences drawn at a time, so that the working arrays stay small beside the table.
_BLOCK = 50_000
_WEB_VALUES = 10

Kind: TypeAlias = Literal["shop", "web"]


class GenerateOptions(TypedDict, total=False):
    sequences: Annotated[
        int, Option("How many customers or visitors.", "N", 2000, whole_number(1, 10_000_000))
    ]
    seed: Annotated[int, Option("The same seed gives the same log.", "N", 0, whole_number(0))]
    attributes: Annotated[
        int | None,
        Option(
            f"How many attributes a web visitor has ({WEB_ATTRIBUTES} unless set).",
            "N",
            check=whole_number(1, 50),
            flag="--attributes",
        ),
    ]
    values: Annotated[
        int | None,
        Option(
            f"A web attribute's values ({_WEB_VALUES} unless set).",
            "N",
            None,
            whole_number(2, 1000),
        ),
    ]
    uniform: Annotated[
        bool, Option("Make all of a web attribute's values equally common.", default=False)
    ]


@with_options(GenerateOptions)
def generate(kind: Kind = "shop", **options: Unpack[GenerateOptions]) -> pl.DataFrame:
    """Make a synthetic shop or web log, with one row for each event.

    `seqmine.synthetic.planted` lists the patterns that are planted in each.

    Returns:
        A Polars frame whose columns have the names that `read` looks for.

    >>> import seqmine
    >>> seqmine.generate("web", sequences=10, attributes=1).columns
    ['sequence', 'time', 'day', 'visit', 'item', 'attribute1']
    """
    one_of("shop", "web")(kind, "The kind of log")
    total, attributes, values = options["sequences"], options["attributes"], options["values"]
    if kind == "web":
        attributes, values = attributes or WEB_ATTRIBUTES, values or _WEB_VALUES
        uniform = options["uniform"]
        events = partial(web_events, attributes=attributes, values=values, uniform=uniform)
    elif attributes or values or options["uniform"]:
        raise SeqmineError(
            worded(python="attributes", command="--attributes") + ", " + option("values"),
            " and " + option("uniform"),
            " shape the web log only. Leave them out, or generate web.",
        )
    else:
        events = partial(shop_events, total=total)
    rng = np.random.default_rng(options["seed"])
    blocks = (np.arange(start, min(start + _BLOCK, total)) for start in range(0, total, _BLOCK))
    return pl.concat([events(rng, block) for block in blocks], rechunk=False)
