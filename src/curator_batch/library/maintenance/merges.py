"""Proposes to merge skills whose terms overlap."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import ceil

from curator_batch.cards import Card, Change, Rationale
from curator_batch.claims import Key
from curator_batch.detectors.candidate import Candidate, History
from curator_batch.library.loading.approved import describe_restriction
from curator_batch.library.loading.entries import LibraryEntry
from curator_batch.library.terms import extract_steps, extract_terms
from curator_batch.markdown import format_code
from curator_batch.scope import Scope

DETECTOR = "merge"
MIN_OVERLAP = 0.6  # Jaccard similarity of the term sets
MIN_TERMS = 5


def propose_merges(history: History, skills: Sequence[LibraryEntry]) -> Iterator[Candidate]:
    """Yield at most one merge for each of `skills`. A later sweep can propose another for the merged skill."""
    companies = sorted({scope.company for scope in history.scopes.values()}, key=str)
    merged_skills: set[LibraryEntry] = set()
    for overlap, kept, other in _find_overlapping_pairs(skills):
        if not {kept, other} & merged_skills:
            merged_skills |= {kept, other}
            is_global = kept.is_for_every_company and other.is_for_every_company
            for company in companies if is_global else [other.scope.company or kept.scope.company]:
                yield _build_candidate(kept, other, overlap, replace(other.scope, company=company))


def _find_overlapping_pairs(skills: Sequence[LibraryEntry]) -> list[tuple[float, LibraryEntry, LibraryEntry]]:
    """Return the mergeable pairs of `skills`, highest overlap first. Candidates are found by prefix filtering."""
    terms_by_skill = {skill: extract_terms(f"{skill.description}\n{skill.body}") for skill in skills}
    frequency = Counter(term for terms in terms_by_skill.values() for term in terms)
    postings: dict[tuple[object, str], list[LibraryEntry]] = defaultdict(list)
    pairs = []
    for skill in sorted(skills, key=_get_precedence):
        terms, group = terms_by_skill[skill], _get_comparison_group(skill)
        prefix_length = len(terms) - ceil(MIN_OVERLAP * len(terms)) + 1
        rarest = sorted(terms, key=lambda term: (frequency[term], term))[:prefix_length]
        for kept in dict.fromkeys(entry for term in rarest for key in (None, group) for entry in postings[key, term]):
            overlap = len(terms & terms_by_skill[kept]) / len(terms | terms_by_skill[kept])
            if overlap >= MIN_OVERLAP and len(terms) >= MIN_TERMS and _can_merge(kept, skill):
                pairs.append((overlap, kept, skill))
        for term in rarest:
            postings[group, term].append(skill)
    return sorted(pairs, key=lambda pair: (-pair[0], pair[1].label, pair[2].label))


def _get_comparison_group(skill: LibraryEntry) -> object:
    """Return the tenant and last step of a generated `skill` with steps, otherwise None.

    Such skills are compared only within this group, because skills with different goals share much of their wording.
    """
    steps = list(extract_steps(skill.body)) if skill.proposal_id else []
    return (skill.scope.company, skill.scope.department, steps[-1]) if steps else None


def _get_precedence(skill: LibraryEntry) -> tuple[object, ...]:
    """Return a sort key for `skill` that orders hand-written skills first, then by descending support and length."""
    is_generated, is_playbook = bool(skill.proposal_id), bool(_get_comparison_group(skill))
    support = skill.proposal.support if skill.proposal else 0
    return is_generated, is_playbook, skill.is_read_only, -support, -len(skill.text), skill.label


def _can_merge(kept: LibraryEntry, other: LibraryEntry) -> bool:
    if kept.name == other.name and not (kept.proposal and other.proposal):
        return False  # one skill, installed for two agents
    if not kept.applies_to(other.scope) or (kept.proposal and kept.scope != other.scope):
        return False
    if any(entry.proposal and entry.proposal.origin == "recipe" for entry in (kept, other)):
        return False
    kept_steps, other_steps = list(extract_steps(kept.body)), list(extract_steps(other.body))
    if kept.proposal_id and other.proposal_id and kept_steps and other_steps:
        return set(kept_steps) <= set(other_steps) or set(other_steps) <= set(kept_steps)
    return not (kept_steps and other_steps) or kept_steps[-1] in other_steps or other_steps[-1] in kept_steps


def _build_candidate(kept: LibraryEntry, other: LibraryEntry, overlap: float, scope: Scope) -> Candidate:
    known = set(map(_extract_line_terms, kept.body.splitlines()))
    kept_body = kept.body.strip().removeprefix(describe_restriction(kept.scope)).strip()  # export adds it again
    body = "\n\n".join([kept_body, *_find_new_paragraphs(other.body, known)])
    names = format_code(other.name or ""), format_code(kept.name or "")
    card = Card(kind="skill", title="Merge the skill {} into {}".format(*names), body=body)
    if kept.proposal:
        original = kept.proposal.card
        card.name, card.description, card.metadata = kept.name, original.description, original.metadata
    retired = [entry.proposal.proposal_id for entry in (kept, other) if entry.proposal]
    note = "Approval retires it." if other.proposal else "Export deletes nothing that a person wrote: remove it after."
    why = Rationale(findings=[f"They share {overlap:.0%} of their terms."])
    why.findings.append(f"What only {names[0]} says is added at the end. {note}")
    if "scripts/" in other.body or "assets/" in other.body:
        why.warnings.append(f"The supporting files of {names[0]} do not move with it.")
    return Candidate(
        detector=DETECTOR,
        origin="upkeep",
        scope=scope,
        keys=[Key(None, *sorted(str(entry.proposal_id or entry.name) for entry in (kept, other)))],
        card=kept.attach_change(card, Change(action="merge", supersedes=retired)),
        why=why,
        confidence=0.5,
    )


def _find_new_paragraphs(body: str, known: set[frozenset[str]]) -> Iterator[str]:
    """Yield each paragraph of `body` without the lines whose terms are in `known`. Code blocks are yielded whole."""
    for index, part in enumerate(body.split("```")):
        for paragraph in [part] if index % 2 else part.split("\n\n"):
            lines = filter(extract_terms, paragraph.splitlines())
            new = [line for line in lines if _extract_line_terms(line) not in known]
            if new and not all(line.startswith("#") for line in new):
                yield f"```{paragraph}```" if index % 2 else "\n".join(new)


def _extract_line_terms(line: str) -> frozenset[str]:
    """Return the terms of `line` without its step number."""
    return extract_terms(line.lstrip(" 0123456789"))
