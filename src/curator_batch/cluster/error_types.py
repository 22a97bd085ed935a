"""Groups the signatures of each tool's failures into error types, within each scope."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from curator_batch.cluster.templates import learn_templates
from curator_batch.distill.causes.keywords import WRAPPER_CLAUSE
from curator_batch.distill.causes.masks import SLOT
from curator_batch.keys import compute_hex_digest
from curator_batch.warehouse.database import Warehouse, encode_json

_MIN_CAUSE_WORDS = 4
_MAX_CAUSE_WORDS = 24
_OPTIONAL_TEXT = re.compile(r"(?:\b(?:of|from|at|in|on|for|with) )?<\*>|[\s,.:()]")  # ignored in comparisons
_SENTENCE_END = re.compile(r"(?<=[\w>)])[.!] (?=[A-Z])(?!Reason|Cause|Details|Error)")


class SignatureGroup(NamedTuple):
    scope_key: int
    tool: str | None
    is_named: bool
    signatures: list[str]


def cluster_error_types(db: Warehouse) -> None:
    """Assign an error type to each failure in `db`, and store the result in the temporary table `typed_failures`."""
    types = [
        {"scope_key": scope_key, "tool": tool, "error_type_id": compute_hex_digest(scope_key, tool, row["name"]), **row}
        for scope_key, tool, is_named, signatures in db.fetch_records(SignatureGroup, "cluster/signatures")
        for row in assign_error_types(signatures, is_named=is_named)
    ]
    db.run("cluster/typed_failures", types=encode_json(types))


def assign_error_types(signatures: list[str], *, is_named: bool) -> Iterator[dict[str, str]]:
    """Yield each of `signatures` with its error type's name and the reason. If `is_named`, each is its own type."""
    causes = {signature: signature if is_named else _extract_root_cause(signature) for signature in signatures}
    distinct = sorted(set(causes.values()))
    templates = dict(zip(distinct, distinct if is_named else learn_templates(distinct), strict=True))
    groups = defaultdict(list)
    for signature, cause in causes.items():
        groups[cause if is_named else _OPTIONAL_TEXT.sub("", templates[cause]).lower()].append(signature)
    for members in groups.values():
        name = min(templates[causes[member]] for member in members) if len(members) > 1 else members[0]
        for signature in members:
            has_slots = templates[causes[signature]] != causes[signature]
            reason = f"one of {len(members)} messages that differ only in a value" if has_slots else "same root cause"
            yield {"signature": signature, "name": name, "reason": "same signature" if signature == name else reason}


def _extract_root_cause(signature: str) -> str:
    """Return `signature` without leading wrapper clauses that have no code, up to the first sentence with a cause."""
    wrapper, _, rest = signature.partition(": ")
    has_code = re.search(r"\d|^\[", wrapper)
    if (has_code or wrapper == SLOT or WRAPPER_CLAUSE.fullmatch(wrapper.strip())) and _is_complete_cause(rest):
        return (f"{wrapper}: " if has_code else "") + _extract_root_cause(rest)
    sentences = _SENTENCE_END.split(signature)
    is_cause = [_is_complete_cause(text) and not WRAPPER_CLAUSE.fullmatch(text.split(": ")[-1]) for text in sentences]
    return " ".join(". ".join(sentences[: [*is_cause, True].index(True) + 1]).split()[:_MAX_CAUSE_WORDS])


def _is_complete_cause(text: str) -> bool:
    return len(text.replace(SLOT, "").split()) >= _MIN_CAUSE_WORDS
