"""Composes approved proposals into the text for agents: skills with their changes applied, and lessons."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from curator_batch.cards import ID_FIELD, Card
from curator_batch.library.loading import managed_block, skill_file
from curator_batch.library.risks import sanitize_body
from curator_batch.library.terms import compute_overlap, extract_code_terms, extract_terms
from curator_batch.markdown import format_code, format_inline
from curator_batch.review.models import Proposal
from curator_batch.scope import Scope

COPY_FIELD = "local_copy_of"  # in the metadata of a change to a read-only skill
_UNRESTRICTED = Scope()
_STARTS_WITH_SENTENCE = re.compile(r"[^\W\d]|`[^`]|\*\*|[\\\"'(]|\d+[^\d.)]")  # not a list, heading, table or fence


@dataclass
class ApprovedSkill:
    """An approved skill, or a library's skill with approved changes."""

    name: str
    first: Proposal  # its creation, or the first change to it
    changes: list[Proposal] = field(default_factory=list)
    audience: Scope = _UNRESTRICTED

    @property
    def source_directory(self) -> str | None:
        return self.first.card.change.base_folder

    @property
    def additions(self) -> dict[str, str]:
        """Return the items of the skill's managed block, by proposal id."""
        additions = (change for change in self.changes if is_addition(change.card))
        return {addition.proposal_id: render_agent_text(addition, self.audience) for addition in additions}

    @property
    def files(self) -> dict[str, str | None]:
        """Return the content of each supporting file by path; None for a removed file."""
        return {change.path: change.content for proposal in self.changes if (change := proposal.card.change).path}

    def apply_changes(self, library_text: str | None = None) -> tuple[str, list[str]]:
        """Return the SKILL.md text with `changes` applied, except additions, and the ids of conflicting changes.

        `library_text` is the current text of the skill in its library.
        """
        base_scope = None if self.source_directory else self.first.scope
        if base_scope:
            text = render_agent_text(self.first, self.audience)
        else:
            text = library_text or self.first.card.change.base_text or ""
        conflicting_ids = []
        for proposal in self.changes:
            card = proposal.card
            restriction = describe_restriction(proposal.scope, self.audience) if proposal.scope != base_scope else ""
            changed = apply_change(text, card, restriction)
            # A library's skill that a user has changed since the proposal is not overwritten.
            is_outdated = not base_scope and card.change.old_text is None and text != card.change.base_text
            if changed is not None and (changed == text or not is_outdated):
                text = changed
            elif not (card.body and card.body.strip() in text):
                conflicting_ids.append(proposal.proposal_id)
        return text, conflicting_ids

    def render_text(self) -> str:
        document = managed_block.Document(self.apply_changes()[0])
        document.update_items(self.additions, lambda _: True)
        return str(document)


@dataclass
class ApprovedLibrary:
    skills: list[ApprovedSkill]
    lessons: list[Proposal] = field(default_factory=list)  # rules and knowledge
    line_patches: list[Proposal] = field(default_factory=list)  # corrections of hand-written instruction files
    orphans: list[Proposal] = field(default_factory=list)  # changes to a skill that no longer exists


def compose_approved(proposals: Sequence[Proposal], audience: Scope = _UNRESTRICTED) -> ApprovedLibrary:
    """Group `proposals`, given in approval order, into skills, lessons, line patches and orphaned changes.

    The rendered texts omit a restriction to the project of `audience`.
    """
    proposals = drop_condensed_facts(proposals)
    creations = [proposal for proposal in proposals if _is_new_skill(proposal.card)]
    library = ApprovedLibrary([ApprovedSkill(get_skill_name(first.card), first, [], audience) for first in creations])
    skills_by_name, skills_by_directory = defaultdict(list), dict[str, ApprovedSkill]()
    for skill in library.skills:
        skills_by_name[skill.first.scope.company, skill.name].append(skill)
    for proposal in proposals:
        card, name = proposal.card, get_skill_name(proposal.card)
        if _is_new_skill(card):
            continue
        same_name = skills_by_name[proposal.scope.company, name]
        if card.change.action == "replace_lines":
            library.line_patches.append(proposal)
        elif directory := card.change.base_folder:
            skill = skills_by_directory.setdefault(directory, ApprovedSkill(name, proposal, [], audience))
            skill.changes.append(proposal)
        elif card.target_skill and (target := _find_target_skill(same_name, proposal)):
            target.changes.append(proposal)
        elif card.target_skill is None or is_addition(card):
            library.lessons.append(proposal)  # an addition is self-contained, so it is exported without its skill
        else:
            library.orphans.append(proposal)
    library.skills += skills_by_directory.values()
    return library


def render_agent_text(proposal: Proposal, audience: Scope = _UNRESTRICTED) -> str:
    """Return the SKILL.md of `proposal` if it creates a skill, and otherwise its lesson text, for `audience`."""
    card, restriction = proposal.card, describe_restriction(proposal.scope, audience)
    if not _is_new_skill(card):
        return f"{restriction} {render_lesson(card)}".strip()
    description, body = f"{restriction} {card.description or card.title}", f"{restriction}\n\n{sanitize_body(card)}"
    metadata = card.metadata | {ID_FIELD: proposal.proposal_id}
    return skill_file.render_skill(get_skill_name(card), description, body, metadata)


def render_lesson(card: Card) -> str:
    """Return the body of `card`, preceded by its title unless the body repeats the title."""
    body, title = sanitize_body(card).strip(), format_inline(card.title).rstrip(".:")
    if not _STARTS_WITH_SENTENCE.match(body):
        return f"{title}:\n{body}"
    body_terms = extract_terms(body)
    is_repeated = extract_code_terms(title) <= body_terms and compute_overlap(extract_terms(title), body_terms) >= 0.5
    return body if is_repeated else f"{title}: {body}"


def apply_change(text: str, card: Card, restriction: str = "") -> str | None:
    """Return the SKILL.md `text` with the patch or replacement in `card` applied, or None if the patch conflicts."""
    new_text = f"{restriction} {sanitize_body(card)}" if restriction else sanitize_body(card)
    if (old_text := card.change.old_text) is not None:
        is_applied = old_text in new_text and new_text in text
        return text if is_applied else text.replace(old_text, new_text) if text.count(old_text) == 1 else None
    if card.change.action not in ("replace", "merge"):
        return text
    text = f"{skill_file.split_front_matter(text)[0]}\n{new_text.strip()}\n"
    return skill_file.set_fields(text, description=card.description) if card.description else text


def drop_condensed_facts(proposals: Sequence[Proposal]) -> list[Proposal]:
    """Return `proposals` without facts that a digest replaces, and without digests whose facts have changed."""
    text_hashes = {proposal.proposal_id: proposal.text_hash for proposal in proposals}
    dropped_ids: set[str] = set()
    for proposal in proposals:
        if proposal.card.change.condenses.items() <= text_hashes.items():
            dropped_ids.update(proposal.card.change.condenses)
        elif proposal.origin == "digest":  # a promoted copy is independent of its facts
            dropped_ids.add(proposal.proposal_id)
    return [proposal for proposal in proposals if proposal.proposal_id not in dropped_ids]


def is_addition(card: Card) -> bool:
    return card.change.action == "patch" and card.change.old_text is None


def get_skill_name(card: Card) -> str:
    return skill_file.slugify(card.target_skill or card.name or card.title)


def describe_restriction(scope: Scope, audience: Scope = _UNRESTRICTED) -> str:
    project = scope.project if scope.project != audience.project else None
    parts = (("in the project", project), ("to the agent", scope.agent))
    restriction = " and only ".join(f"{words} {format_code(value)}" for words, value in parts if value)
    return restriction and f"This applies only {restriction}."


def _find_target_skill(skills: Sequence[ApprovedSkill], change: Proposal) -> ApprovedSkill | None:
    """Return the skill in `skills`, which share a name, whose scope is nearest to that of `change`."""
    scope = change.scope

    def get_distance(skill: ApprovedSkill) -> tuple[bool, ...]:
        other = skill.first.scope
        return not other.contains(scope), other.user != scope.user, other.department != scope.department, other != scope

    visible_skills = [skill for skill in skills if skill.first.scope.unrestricted.contains(scope)]
    return min(visible_skills, key=get_distance, default=None)


def _is_new_skill(card: Card) -> bool:
    """Return True if `card` creates a complete skill. This includes a merge that replaces approved skills."""
    is_complete = card.target_skill is None or card.change.action in ("create", "merge")
    return card.kind == "skill" and is_complete and not card.change.base_folder
