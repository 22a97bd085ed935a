"""Renders a card that corrects outdated lines in the team's instruction files."""

import posixpath

from curator_batch.cards import Card, Change
from curator_batch.claims import StaleInstruction
from curator_batch.markdown import format_code
from curator_batch.rendering.lists import join_code, join_phrases


def render_stale_instruction(claim: StaleInstruction) -> Card:
    files = join_phrases(claim.files)
    pairs = [(format_code(old), format_code(new)) for old, new in claim.replacements.items()]
    if claim.is_path:
        names = [posixpath.basename(path) for path in claim.replacements]
        directory = posixpath.dirname(next(iter(claim.replacements.values())))
        subject = join_code(names[:3]) if len(names) <= 3 else f"{len(names)} files"
        title = f"{files}: {subject} moved to {format_code(f'{directory or "."}/')}"
        body = " ".join(f"{old} is now {new}." for old, new in pairs)
    else:
        title, body = (
            f"{files}: {pairs[0][0]} fails; use {pairs[0][1]}",
            f"Run {pairs[0][1]}: {pairs[0][0]} fails here.",
        )
    old_text, content = "\n".join(claim.lines), "\n".join(claim.lines.values())
    change = Change(action="replace_lines", path=claim.files[0], old_text=old_text, content=content)
    return Card(kind="rule", title=title, body=body, change=change)
