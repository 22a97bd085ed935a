"""Measures approved items, and proposes to reword, extend, merge, condense or retire them."""

from collections import defaultdict
from collections.abc import Iterator

from curator_batch.cards import Card, Change, Rationale
from curator_batch.claims import Key
from curator_batch.detectors.candidate import Candidate, History
from curator_batch.library.loading.entries import SkillLibrary
from curator_batch.library.maintenance.digest import build_digest_candidate, find_active_departments
from curator_batch.library.maintenance.effects import RECENT_DAYS, Measurement, measure_effects
from curator_batch.library.maintenance.merges import propose_merges
from curator_batch.library.maintenance.pitfalls import propose_skill_warnings
from curator_batch.review import queries
from curator_batch.review.formatting import format_percent
from curator_batch.review.models import Proposal
from curator_batch.review.storage.store import Store

REVISIT_DETECTOR = "revisit"  # the detector of the cards that reopen or retire an item
UNUSED_DAYS, UNUSED_RUNS = 30, 50  # both must pass before an item counts as unused
TRIAL_DAYS = 14  # minimum days since export before an item counts as ineffective
RECURRENCE_RATIO = 2 / 3  # an error has recurred at this fraction of its rate before the export
RECURRENCE_SUFFIX = " (this keeps going wrong)"


def propose_maintenance(history: History, library: SkillLibrary, store: Store) -> Iterator[Candidate]:
    """Yield maintenance candidates for `library` and the approved items in `store`; save effects in `history.db`."""
    approved = queries.list_approved(store)
    for measurement in measure_effects(history.db, store, approved, history.settings.window_days):
        if measurement.proposal.card.change.action == "replace_lines":
            continue  # retiring it would restore a line that fails
        retirement = _propose_unused_retirement(measurement) or _propose_ineffective_retirement(measurement)
        if candidate := retirement or _propose_rewording(measurement, history):
            yield candidate
    if skills := [entry for entry in library.get_entries(approved) if entry.is_patchable]:
        yield from propose_merges(history, skills)
        yield from propose_skill_warnings(history, skills)
    by_scope = defaultdict(list)
    for proposal in approved:
        by_scope[proposal.scope].append(proposal)
    for scope in find_active_departments(history.settings, history.db) if approved else ():
        if digest := build_digest_candidate(by_scope[scope], scope):
            yield digest


def _propose_unused_retirement(measurement: Measurement) -> Candidate | None:
    proposal, effect, before, after, _ = measurement
    is_observed = (after.day_count or 0) >= UNUSED_DAYS and after.scope_run_count >= UNUSED_RUNS
    if not is_observed or after.is_skill_loaded or effect.promoted_from:  # a promoted item is only partly measured
        return None
    period = f"In {after.scope_run_count:,} runs over {after.day_count} days since its export"
    if proposal.card.name and after.has_skill_logs:
        return _build_retirement(proposal, "unused", f"{period}, other skills were loaded but never this one.")
    # If most calls failed, the lesson may be to avoid the tool, and then the absence of calls is its success.
    is_avoidance = effect.measure == "error" and (effect.before_rate or 0) >= 0.5
    if before.run_count and not after.run_count and not is_avoidance:
        return _build_retirement(proposal, "unused", f"{period}, none did the work that it is about.")
    return None


def _propose_ineffective_retirement(measurement: Measurement) -> Candidate | None:
    proposal, effect, _, after, _ = measurement
    if effect.change_low is None or effect.verdict == "helped" or (after.day_count or 0) < TRIAL_DAYS:
        return None
    excludes_halving = effect.measure != "success" and effect.change_low > -(effect.before_rate or 0) / 2
    if effect.verdict == "worse" or excludes_halving:
        return _build_retirement(proposal, "not helping", f"Measured over {after.day_count} days: {effect}.")
    return None


def _propose_rewording(measurement: Measurement, history: History) -> Candidate | None:
    proposal, effect, _, _, recurrence = measurement
    card, threshold = proposal.card, history.settings.get_tailoring(proposal.scope).threshold
    if not recurrence or card.kind == "skill" or not (proposal.watch.signatures or effect.measure == "repetition"):
        return None
    _, event_count, occurrence_count, evidence = recurrence
    if event_count < threshold or event_count / occurrence_count < RECURRENCE_RATIO * (effect.before_rate or 0):
        return None
    change = card.change.model_copy(update={"supersedes": [proposal.proposal_id]})
    event = "users repeated it" if effect.measure == "repetition" else "its error is back"
    findings = [
        f"Reopens {proposal.proposal_id}: {event} in {event_count} of {occurrence_count} independent occurrences in "
        f"the last {RECENT_DAYS} days, against {format_percent(effect.before_rate)} before its export.",
        "Check that the export was merged, then reword it. Approval replaces the old text; rejection keeps it.",
    ]
    title = card.title.removesuffix(RECURRENCE_SUFFIX) + RECURRENCE_SUFFIX
    return Candidate(
        detector=REVISIT_DETECTOR,
        origin="upkeep",
        scope=proposal.scope,
        keys=[Key(None, "not helping", proposal.proposal_id)],  # the same card becomes a retirement if this continues
        card=card.model_copy(update={"title": title, "change": change}),
        evidence=evidence,
        why=Rationale(findings=findings),
        watch=proposal.watch,
        confidence=0.6,
    )


def _build_retirement(proposal: Proposal, cause: str, finding: str) -> Candidate:
    card, change = proposal.card, Change(action="retire", supersedes=[proposal.proposal_id])
    body = f"Remove the {card.kind} {proposal.proposal_id} from what agents read: it is {cause}."
    return Candidate(
        detector=REVISIT_DETECTOR,
        origin="upkeep",
        scope=proposal.scope,
        keys=[Key(None, cause, proposal.proposal_id)],
        card=Card(kind=card.kind, title=f"Retire: {card.title}", body=body, target_skill=card.name, change=change),
        why=Rationale(findings=[finding]),
        confidence=0.5,
        wasted_calls=0,
    )
