"""Reads the native run log, and tables with one row per run."""

from collections.abc import Iterable

from msgspec.json import Decoder

from curator_batch.readers.chat.transcripts import build_chat_run, find_messages
from curator_batch.readers.normalization.decoding import OBJECT, decode_json
from curator_batch.readers.normalization.events import add_events
from curator_batch.readers.normalization.fields import extract_fields, fill_run, match_field_keys
from curator_batch.readers.normalization.spellings import normalize_key
from curator_batch.readers.normalization.values import Json, hash_content, to_label
from curator_batch.readers.reader import Keys, Reader
from curator_batch.readers.run import Run
from curator_batch.settings.sources import Source

_STRICT_RUN = Decoder(Run)
_RUN_ONLY_FIELDS = frozenset({"outcome", "error_type", "workflow", "tool"})


class NativeReader(Reader):
    format = "native"
    has_whole_runs = True

    def matches_record(self, keys: Keys) -> bool:
        return has_run_fields(get_field_names(keys, self.source))

    def read_record(self, record: bytes, file: str, line: int) -> Run:
        return self.decode_strict_run(record) or self._parse_lenient_run(decode_json(OBJECT, record))

    def decode_strict_run(self, record: bytes) -> Run | None:
        """Return the run if `record` matches the native schema exactly, else None. This is the fast path."""
        try:
            return None if self.source.fields or len(record) > self.max_record_bytes else _STRICT_RUN.decode(record)
        except ValueError, RecursionError:
            return None

    def _parse_lenient_run(self, record: Json) -> Run:
        fields = extract_fields(record, self.source)
        run = Run(run_id=self._derive_run_id(record, fields))
        if "events" in fields:
            add_events(run, fields["events"])
        elif messages := find_messages(record, self.source):
            return build_chat_run(record, messages, self.source)
        return fill_run(run, fields, self.source)

    def _derive_run_id(self, record: Json, fields: Json) -> str:
        if explicit_id := to_label(fields.get("run_id")):
            return explicit_id
        has_own_column = "run_id" in get_field_names(record, self.source)
        if has_own_column or not (inferred_id := to_label(fields.get("id"))) or not has_run_fields(set(fields)):
            raise ValueError("the record has no run_id")
        # Numeric ids may restart in each export.
        return f"{inferred_id}-{hash_content(record)}" if inferred_id.isdigit() else inferred_id


def get_field_names(keys: Iterable[str], source: Source) -> set[str]:
    """Return the names of the run fields that `keys` map to, by alias or by `source.fields`."""
    keys = tuple(keys)
    names = {field for field, _ in match_field_keys(keys)}
    if source.fields:
        present = {normalize_key(key) for key in keys}
        names.update(
            field
            for field, path in source.fields.items()
            if {normalize_key(path), normalize_key(path.partition(".")[0])} & present
        )
    return names


def has_run_fields(names: set[str]) -> bool:
    """Return True if `names` has `run_id`, or has `id` and a field that only runs have."""
    return "run_id" in names or ("id" in names and not names.isdisjoint(_RUN_ONLY_FIELDS))
