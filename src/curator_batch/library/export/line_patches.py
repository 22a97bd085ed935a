"""Applies approved line corrections to hand-written instruction files, and reverts retired corrections."""

from collections.abc import Mapping, Sequence

from curator_batch.cards import Change
from curator_batch.library.export.change_set import ChangeSet
from curator_batch.library.loading import manifest
from curator_batch.library.loading.files import find_library_files
from curator_batch.review.models import Proposal


def get_original_lines(change: Change) -> dict[str, str]:
    """Return a mapping from each new line in `change` to the original line that it replaces."""
    new_lines, old_lines = ((text or "").strip().splitlines() for text in (change.content, change.old_text))
    return {new.strip(): old.strip() for new, old in zip(new_lines, old_lines, strict=False)}


def stage_line_patches(changes: ChangeSet, patches: Sequence[Proposal]) -> list[str]:
    """Stage `patches`, revert retired ones, and return the names of the files that contain a corrected line."""
    original_lines = {patch.proposal_id: get_original_lines(patch.card.change) for patch in patches}
    reverts = [
        record.original_lines
        for proposal_id, record in changes.previous.lessons.items()
        if record.original_lines not in (None, original_lines.get(proposal_id)) and changes.is_owned(proposal_id)
    ]
    if not (patches or reverts) or not changes.root.exists():
        return []
    patched_names, applied_ids = [], set()
    for path in find_library_files(changes.root, skip_nested_checkouts=True):
        if path.name == manifest.FILE_NAME or not path.is_relative_to(changes.root):
            continue
        name = path.relative_to(changes.root).as_posix()
        if name in changes.records and changes.records[name].hashes:  # its whole text is exported
            continue
        lines = changes.read_text(name).splitlines(keepends=True)
        for replacements in reverts:
            lines = _replace_lines(lines, replacements or {})
        for proposal_id, originals in original_lines.items():
            lines = _replace_lines(lines, {old: new for new, old in originals.items()})
            if any(line.strip() in originals for line in lines):
                applied_ids.add(proposal_id)
                patched_names.append(name)
        changes.stage_text(name, "".join(lines))
    for proposal_id in sorted(original_lines.keys() - applied_ids):
        changes.warnings.append(f"{proposal_id} corrects a line that no instruction file here contains; retire it")
    return sorted(set(patched_names))


def _replace_lines(lines: list[str], replacements: Mapping[str, str]) -> list[str]:
    return [line.replace(line.strip(), replacements.get(line.strip(), line.strip()), 1) for line in lines]
