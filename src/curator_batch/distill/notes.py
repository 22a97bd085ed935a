"""Extracts the redacted text of a run's notes, feedback and prompt edits."""

from collections.abc import Iterator

from curator_batch.distill.fact import Fact
from curator_batch.distill.transcript import Transcript
from curator_batch.readers.run import Feedback, Memory, PromptEdit


class NoteFact(Fact):
    table = "note_facts"

    event_index: int
    line: int
    text: str
    is_personal: bool


class FeedbackFact(Fact):
    table = "feedback_facts"

    event_index: int
    line: int
    source_type: str
    subject: str | None
    text: str


class PromptEditFact(Fact):
    table = "prompt_edit_facts"

    event_index: int
    line: int
    agent: str | None
    field: str
    text: str


def extract_notes(transcript: Transcript) -> Iterator[Fact]:
    """Yield the notes, feedback and prompt edits in `transcript`. Personal notes and edits require `run.user`."""
    run, redact = transcript.run, transcript.redact.redact_note
    keeps_edits = transcript.capture_prompt_edits and run.outcome == "success" and run.user
    for index, event in enumerate(run.events):
        if type(event) is Memory:
            if event.text.strip() and (run.user or not event.personal):
                yield NoteFact(index, event.line, redact(event.text).strip(), event.personal)
        elif type(event) is Feedback:
            if event.text.strip():
                subject = redact(event.subject or "").strip() or None
                yield FeedbackFact(index, event.line, event.source, subject, redact(event.text).strip())
        elif keeps_edits and type(event) is PromptEdit and _is_usable_edit(event):
            agent = event.agent or run.agent
            yield PromptEditFact(
                index, event.line, agent and redact(agent), redact(event.field), redact(event.text).strip()
            )


def _is_usable_edit(edit: PromptEdit) -> bool:
    return not edit.opt_out and edit.text.split() not in ([], edit.default.split())
