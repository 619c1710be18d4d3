"""Limits of size. Each is checked before the memory that it guards is allocated."""

RECORDING_SECONDS = 8 * 3600
SAMPLE_RATES = (4_000, 384_000)
TRANSCRIPT_BYTES = 4 * 2**20
TOKEN_CHARACTERS = 500
ANNOTATION_BYTES = 256 * 2**20
TABLE_BYTES = 2 * 2**30
SETTINGS_BYTES = 64 * 2**10
SETTINGS_DEPTH = 8
UNITS = 5_000
VARIANTS = 8
NUMBER_VARIANTS = 16
NUMBER_CHARACTERS = 40
SPELT_LETTERS = 5  # A longer word in capitals is taken for a word.
QUERIES = 20_000
QUERY_UNITS = 100
HITS = 2_000_000
HITS_PER_QUERY = 50  # Unless the user asks for another number.
EXAMPLES = 2_000
EXAMPLE_SECONDS = 10
RETYPED_CHARACTERS = 100_000

UTTERANCE_SECONDS = 60
"""Anything longer is a long recording, which is cut into pieces before it is aligned or learnt from."""
