"""Fixed limits, each set above real use. Sizes of bodies are settings."""

MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 2_000_000
MAX_SPARSE_ROWS = 50_000_000
MAX_LEVELS = 100_000
MAX_TARGETS = 100
MAX_DERIVED = 1_000
MAX_DEGREE = 100
MAX_FACTORS = 20
MAX_MARKERS = 100
MAX_SLICES = 100
# A file may unpack to this many times its size or, if that is more, to these bytes.
MAX_PACKING_RATIO, ALWAYS_UNPACKED_BYTES = 200, 256 * 2**20
# Workbooks, JSON files and sparse files are held whole while they are read.
MAX_HELD_FILE_BYTES = 2**30

MAX_ALPHAS = 2_000
MAX_L1_RATIOS = 20
MAX_KNOTS = 20_000
MAX_CONSTRAINTS = 500
MAX_CONSTRAINED_FEATURES = 2_000
MAX_FOLDS = 10_000
# folds × (features³ + rows × features): what refitting every fold may cost when there are many folds.
MAX_REFIT_WORK = 2 * 10**11
# Cross-products of more features than this are never formed.
MAX_GRAM_FEATURES = 4_000
# Numbers in one matrix that must be held whole: the rows of a wide fit, a path, or contributions.
MAX_CELLS = 250_000_000
MAX_REPLY_CELLS = 25_000_000


def unpacked_limit(packed_bytes: int, max_bytes: int) -> int:
    return min(max_bytes, max(MAX_PACKING_RATIO * packed_bytes, ALWAYS_UNPACKED_BYTES))
