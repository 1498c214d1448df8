"""The largest inputs that ngramkit takes. docs/limits.md lists them for users."""

MAX_ORDER = 32
MAX_LINE_BYTES = 1 << 30
MAX_WORDS = 1 << 30
MAX_VOCABULARY_BYTES = (1 << 32) - 1
MAX_TABLE_COUNT = (1 << 32) - 1  # in a table of counts that is read back
MAX_SLOTS_PER_ORDER = (1 << 32) - 1  # a record names its first child in 32 bits
MAX_PACKED_PER_ORDER = (1 << 31) - 256  # a compact file flags some of those bits
FEWEST_BITS, MOST_BITS = 4, 16
MAX_TOKEN_NUMBER = 10**16 - 1
MAX_GENERATED = 10**9  # sentences in one call
MAX_BEAM = 10_000
