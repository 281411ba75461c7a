"""The data's own words, for the sentences that open a report."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from seqmine.core.messages import counted
from seqmine.core.shell import quote_argument
from seqmine.core.store import Sequences
from seqmine.results.patterns import Patterns, Row

# How many findings a report opens with.
FINDINGS = 3
_MOST_STEPS = 8
# The directory part of a path that is in single quotes, in double quotes, or unquoted.
_DIRECTORY_PATTERN = r"""(?:(?<=[ =]')[^']*|(?<=[ =]")[^"]*|[^\s'"]*)[/\\]"""
# Parts of a column's name that say "this identifies one", and not what it identifies.
_NOT_NOUNS = re.compile(
    r"\b(u?u?ids?|guid|key|no|nr|num|number|code|name|concept|hash|ref|pk|index|idx|unique|"
    r"anonymous|distinct|pseudo|col|column|field|unnamed|value|seq|sid)\b|(?<=\w{4})id\b"
)


class Words:
    """Phrases for one log. The page escapes them, so they hold names just as the data does."""

    def __init__(self, data: Sequences) -> None:
        self._data, self._columns = data, data.summary.columns
        ids = self._columns.get("sequence", ())
        self.noun = noun_of(ids[0], "sequence") if len(ids) == 1 else "sequence"
        self.noun = "session" if "session" in self._columns else self.noun
        self.plural = _plural(self.noun)

    def count(self, number: int) -> str:
        """Such as "205 customers"."""
        return f"{number:,} {self.noun if number == 1 else self.plural}"

    def own(self, text: str) -> str:
        """A text of ours, with the data's noun in place of "sequence"."""
        article = "an " if re.match(r"[aeio]", self.noun) else "a "
        text = re.sub(r"\ba (?=sequence\b)", article, text)
        # An option, a file's name and a quoted item stay as they are.
        ours = r"“[^”]*”|(?<![-\w'])(sequences?)(?![-.]?\w|=)"
        nouns = {"sequence": self.noun, "sequences": self.plural}
        return re.sub(ours, lambda found: nouns.get(found[1], found[0]), text)

    def path(self, pattern: Sequence[Any]) -> str:
        """A row's pattern, antecedent or consequent: “a” with “b”, then “c”."""
        return _path(pattern, self._data.levels)

    def row(self, row: Row, when: str = "") -> str:
        """A row's pattern, and then any limits on the time between its steps."""
        limits = limits_text(row.result.matching.limits) * (len(row["pattern"]) > 1)
        return self.path(row["pattern"]) + when + limits

    def label(self, value: str) -> str:
        """Such as "churned = yes"."""
        return f"{self._columns.get('label', ('label',))[0]} = {value}"

    @property
    def utility(self) -> str:
        """What the utility is made of, such as "Quantity \u00d7 UnitPrice"."""
        return self._data.summary.utility or "utility"


def limits_text(limits: Mapping[str, Any]) -> str:
    """The gap and span as a clause, such as ", with at most 7d between steps", or nothing."""
    phrases = {
        "min_gap": "at least {} between steps",
        "max_gap": "at most {} between steps",
        "max_span": "at most {} from first to last",
    }
    given = [
        text.format(limits[name]) for name, text in phrases.items() if limits.get(name) is not None
    ]
    return f", with {' and '.join(given)}" if given else ""


def commonest(found: Patterns, words: Words) -> Iterator[str]:
    """How often each of the first rows occurs, or how many sequences hold it."""
    for row in found[:FINDINGS]:
        if "occurrences" in row:
            yield f"The log has {counted(row['occurrences'], 'occurrence')} of {words.row(row)}."
        else:
            yield f"{words.count(row['support'])} ({percent(row['share'])}) had {words.row(row)}."


def percent(share: float) -> str:
    """As few decimals as keep a share from reading as none or all."""
    nearest = 100 * min(share, abs(1 - share))
    decimals = (
        0 if 0.095 <= share < 0.995 else next((n for n in range(1, 7) if round(nearest, n)), 0)
    )
    return f"{share:.{decimals}%}".replace(".0%", "%")


def without_folders(text: str, data: Sequences) -> str:
    """A report gets passed on, so it names files but not their folders."""
    for path in (*map(str, data.summary.files), data.summary.source):
        name = re.split(r"[/\\]", path.rstrip("/\\"))[-1]
        text = text.replace(quote_argument(path), quote_argument(name)).replace(path, name)
        text = re.sub(rf"{_DIRECTORY_PATTERN}(?={re.escape(name)}(?!\w))", "", text)
    return text


def noun_of(column: str, otherwise: str) -> str:
    """What a column of ids names: "customer" for CustomerID."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_\d]+", " ", column).lower()
    noun = " ".join(_NOT_NOUNS.sub("", spaced).split())
    if not re.fullmatch(r"([a-z]+ )?[a-z]{3,}", noun):
        return otherwise
    return re.sub(r"(?<![sui])s$", "", re.sub(r"ies$", "y", noun))


def _plural(noun: str) -> str:
    if re.search(r"[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def _path(pattern: Sequence[Any], levels: Sequence[str]) -> str:
    if pattern and isinstance(pattern[0], str):
        return " with ".join(f"“{item}”" for item in pattern)
    steps = [_path(step, levels[1:]) for step in pattern]
    if len(steps) > _MOST_STEPS:
        steps[_MOST_STEPS - 2 : -1] = [f"{len(steps) - _MOST_STEPS + 1:,} more steps"]
    return (f", then in a later {noun_of(levels[0], 'group')} " if levels else ", then ").join(
        steps
    )
