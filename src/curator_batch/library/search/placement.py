"""Holds back drafts that the library already covers, and converts drafts that extend a skill into patches."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from curator_batch.cards import Card, Change, Draft
from curator_batch.claims import InstructionClaim, ProjectChecks
from curator_batch.library.loading.approved import COPY_FIELD
from curator_batch.library.loading.entries import LibraryEntry, SkillLibrary
from curator_batch.library.maintenance.pitfalls import DETECTOR as PITFALL_DETECTOR
from curator_batch.library.risks import sanitize_draft
from curator_batch.library.search.coverage import CoverageIndex
from curator_batch.library.search.skills import SkillIndex
from curator_batch.library.terms import extract_code_terms, extract_steps, extract_terms
from curator_batch.markdown import format_code
from curator_batch.rendering.lists import abbreviate_code
from curator_batch.review import queries
from curator_batch.review.storage.store import Store

_LESSON_ORIGINS = ("mined", "memory", "feedback")  # drafts of other origins are not searched in the library
_COMMAND_ITEM = re.compile(r"(?m)^- .*: `(?:\(cd (?P<directory>\S+) && )?(?P<command>[^`]+?)(?(directory)\))`$")
NOT_FOLLOWED = "not followed: users still repeat what is written in "
LOCAL_COPY_NOTE = "Its skill is read-only, so approval exports a local copy with this change."


@dataclass
class _SearchResult:
    draft: Draft
    outcome: Draft | str  # the draft to propose, or the reason to hold it back
    is_decided: bool  # such a draft passes through to de-duplication, so that its evidence stays current


def search_library(drafts: Sequence[Draft], library: SkillLibrary, store: Store) -> list[Draft | str]:
    """Return for each of `drafts` the draft to propose, or the reason to hold it back."""
    entries = library.get_entries(queries.list_approved(store))
    coverage, skills = CoverageIndex(entries), SkillIndex(entries)
    get_decided_id, results = queries.load_reviewed_proposal_lookup(store), []
    for draft in drafts:
        item = _SearchResult(draft, draft, any(get_decided_id(draft.scope, key) for key in draft.fingerprints))
        is_lesson = draft.origin in _LESSON_ORIGINS and draft.card.change.action != "replace_lines"
        if entries and is_lesson and not item.is_decided:
            item.outcome = _resolve_draft(draft, coverage, skills, library.max_skill_chars)
        results.append(item)
    _replace_pitfalls_with_rules(results)
    _hold_back_patched_rules(results)
    return [item.outcome if isinstance(item.outcome, str) else _finalize_draft(item.outcome) for item in results]


def _resolve_draft(draft: Draft, coverage: CoverageIndex, skills: SkillIndex, max_skill_chars: int) -> Draft | str:
    card, is_check_list = draft.card, draft.detector == ProjectChecks.claim_type
    if is_check_list and (outcome := _drop_documented_checks(draft, coverage)) is not draft:
        return outcome
    if entry := coverage.find_covering_entry(draft):
        return (NOT_FOLLOWED if draft.detector == InstructionClaim.claim_type else "covered by ") + entry.label
    skill = None if draft.scope.user else skills.find_extended_skill(draft)
    if skill is None or len(skill.text) + len(card.body) > max_skill_chars:
        return draft
    if card.kind == "skill" and (card := _build_missing_steps_card(card, skill)).body == "":
        return f"covered by {skill.label}"
    return draft.model_copy(update={"card": skill.attach_change(card, Change(action="patch"))})


def _drop_documented_checks(draft: Draft, coverage: CoverageIndex) -> Draft | str:
    """Return `draft` without the commands found in `coverage`, or a hold-back reason if all of them are found."""
    items = list(_COMMAND_ITEM.finditer(draft.card.body))
    entries = {item[0]: coverage.find_command(item["command"], item["directory"] or "", draft.scope) for item in items}
    labels = [entry.label for entry in entries.values() if entry]
    commands = [item["command"] for item in items if not entries[item[0]]]
    if not labels or not commands:
        return f"covered by {labels[0]}" if labels else draft
    body = "\n".join(line for line in draft.card.body.splitlines() if not entries.get(line))
    title = f"Also verify changes with {abbreviate_code(commands)}"
    return draft.model_copy(update={"card": draft.card.model_copy(update={"title": title, "body": body})})


def _build_missing_steps_card(card: Card, skill: LibraryEntry) -> Card:
    steps, known = extract_steps(card.body), extract_terms(skill.body)
    missing = [re.search("`[^`]+`", line) for step, line in steps.items() if not step <= known]
    if not steps:
        return card
    names = ", ".join(match[0] for match in missing if match)
    body = names and f"Runs that did this work also used {names}. In order:\n\n{card.body}"
    title = f"{format_code(skill.name or '')}: add {names}"
    return card.model_copy(update={"title": title, "body": body, "name": None, "description": None})


def _replace_pitfalls_with_rules(results: Sequence[_SearchResult]) -> None:
    """In `results`, replace each skill warning by a mined rule for the same error, since the rule includes a fix."""
    rules = defaultdict(list)
    for rule in (item for item in results if item.draft.origin == "mined" and item.draft.card.kind != "skill"):
        for signature in rule.draft.watch.signatures:
            rules[rule.draft.scope.unrestricted, signature].append(rule)
    for pitfall in (item for item in results if item.draft.detector == PITFALL_DETECTOR):
        draft = pitfall.draft
        for rule in rules[draft.scope.unrestricted, draft.watch.signatures[0]]:
            parts = ((draft.watch.tools, rule.draft.watch.tools), (draft.watch.subjects, rule.draft.watch.subjects))
            if any(left and right and not set(left) & set(right) for left, right in parts):
                continue
            if pitfall.is_decided:
                rule.outcome = rule.outcome if rule.is_decided else "decided before, as a pitfall of a skill"
                continue
            pitfall.outcome = "the same lesson as a rule for this error"
            if not rule.is_decided and isinstance(rule.outcome, Draft) and 2 * draft.support > rule.outcome.support:
                target = {name: getattr(draft.card, name) for name in ("target_skill", "change", "metadata")}
                rule.outcome = rule.outcome.model_copy(update={"card": rule.draft.card.model_copy(update=target)})


def _hold_back_patched_rules(results: Sequence[_SearchResult]) -> None:
    """Hold back each rule in `results` whose errors and commands are covered by a `replace_lines` draft."""
    patches = [item.draft for item in results if item.draft.card.change.action == "replace_lines"]
    for patch, rule in product(patches, (item for item in results if not item.is_decided)):
        if (
            (draft := rule.draft).detector != patch.detector
            and (draft.scope.tenant, draft.scope.project) == (patch.scope.tenant, patch.scope.project)
            and set() < set(draft.watch.signatures) <= set(patch.watch.signatures)
            and extract_code_terms(draft.card.title) <= extract_terms(patch.card.body)
        ):
            rule.outcome = f"the same lesson as the correction of {patch.card.change.path}"


def _finalize_draft(draft: Draft) -> Draft:
    """Return a sanitized copy of `draft`, with a note if it changes a read-only skill."""
    draft = sanitize_draft(draft)
    if COPY_FIELD in draft.card.metadata:
        draft.why.findings = [*draft.why.findings, LOCAL_COPY_NOTE]
    return draft
