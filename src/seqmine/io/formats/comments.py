"""Comment markers in lines of tokens or baskets, where #ai, @bob and %rate are items."""

import re

from seqmine.core.errors import SeqmineError
from seqmine.core.messages import option
from seqmine.core.options.reading import given_names
from seqmine.io.files import InputFile
from seqmine.io.table import excerpt

# SPMF's header lines, which have no other reading.
DECLARATION_PATTERN = r"[ \t]*@(?:CONVERTED_FROM_TEXT|ITEM=[^=\n]+=).*"
# A line whose first word consists of comment markers. It may be a comment or a sequence.
COMMENT_PATTERN = r"[ \t]*[#%]+(?:[ \t].*)?$"
_COMMENT_LINE = re.compile("^" + COMMENT_PATTERN, re.MULTILINE)


def reject_possible_comments(file: InputFile, text: str, first_line: int) -> None:
    """Raise at a line that may be a comment. `text` starts at line `first_line` of `file`."""
    if ("#" not in text and "%" not in text) or "" in given_names(file.options, "missing"):
        return
    if match := _COMMENT_LINE.search(text):
        line = first_line + text.count("\n", 0, match.start())
        raise SeqmineError(
            f"{file.name}, line {line}: {excerpt(match[0])} may be a comment or a list of items. "
            "Delete the comments, or to read every line as items, add ",
            option("missing", "") + ".",
        )
