"""What the arrays can hold."""

# Together, these two fill a token.
MAX_LEVELS = 30
MAX_ITEMS = 1 << 26
MAX_EVENTS = 1_000_000_000
MAX_PATTERN_LENGTH = 10_000
# For times, and for the sum of all absolute utilities: sums of a few of them still fit 64 bits.
MAX_MAGNITUDE = 1 << 61
