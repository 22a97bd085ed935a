"""Input limits, which bound the memory and time used to read one file."""

MIB = 1 << 20

MAX_RECORD_BYTES = 64 * MIB
MAX_DOCUMENT_BYTES = 256 * MIB
MAX_BUFFERED_BYTES = 2048 * MIB  # per file, for formats whose runs are buffered until the end of the file
MAX_ROW_GROUP_BYTES = 1024 * MIB
MAX_EXPANSION = 200  # the maximum compression ratio of a file that decompresses beyond MAX_DOCUMENT_BYTES
MAX_VALUES = 16_000_000  # each decoded value uses up to about 100 bytes
MAX_DEPTH = 250
MAX_CONSECUTIVE_ERRORS = 100_000

RECORD_TOO_LARGE = f"the record is larger than the limit of {MAX_RECORD_BYTES // MIB} MiB"
DOCUMENT_TOO_LARGE = (
    f"the document is larger than the limit of {MAX_DOCUMENT_BYTES // MIB} MiB; write one record per line"
)
FILE_TOO_LARGE = (
    f"a file of this format has the limit of {MAX_BUFFERED_BYTES // MIB} MiB; the rest was not read: split the file"
)
ROW_GROUP_TOO_LARGE = f"a Parquet row group is larger than the limit of {MAX_ROW_GROUP_BYTES // MIB} MiB"
EXPANSION_TOO_LARGE = (
    f"the file decompresses to more than the limit of {MAX_DOCUMENT_BYTES // MIB} MiB and {MAX_EXPANSION} times "
    "its size; the rest was not read"
)
TOO_MANY_VALUES = f"the record contains more than the limit of {MAX_VALUES:,} values"
TOO_DEEP = f"the record is nested deeper than the limit of {MAX_DEPTH} levels"
TOO_MANY_ERRORS = (
    f"the limit of {MAX_CONSECUTIVE_ERRORS:,} blank or unreadable lines in a row is reached; the rest was not read"
)


class UnreadableFileError(Exception):
    """The remainder of the file cannot be read."""
