"""A token is one item of a pattern with its scope, in 32 bits. Tokens sort by item, then scope.

These functions take numbers or arrays, in kernels and outside them.
"""

from typing import Any

from seqmine.core.compiled import inlined
from seqmine.core.limits import MAX_LEVELS

MAX_SCOPE = MAX_LEVELS + 1
_SCOPE_BITS = MAX_SCOPE.bit_length()
_SCOPE_MASK = (1 << _SCOPE_BITS) - 1


@inlined
def make_token(item: Any, scope: Any) -> Any:
    return item << _SCOPE_BITS | scope


@inlined
def token_item(token: Any) -> Any:
    return token >> _SCOPE_BITS


@inlined
def token_scope(token: Any) -> Any:
    return token & _SCOPE_MASK
