"""Finds the existing skill that a new lesson should be added to."""

from collections import defaultdict
from collections.abc import Sequence

from curator_batch.cards import Card, Draft
from curator_batch.distill.tools import get_role
from curator_batch.library.loading.entries import LibraryEntry
from curator_batch.library.search.index import Passage, PassageIndex
from curator_batch.library.terms import Terms, compute_overlap, extract_code_terms, extract_steps, extract_terms
from curator_batch.scope import Scope

MIN_TOPIC_OVERLAP = 0.6


class SkillIndex:
    def __init__(self, entries: Sequence[LibraryEntry]) -> None:
        skills = sorted((entry for entry in entries if entry.is_patchable), key=LibraryEntry.get_precedence)
        self._by_name = defaultdict(list)
        for skill in skills:
            self._by_name[skill.name].append(skill)
        self._texts = PassageIndex((skill, f"{skill.description}\n{skill.body}") for skill in skills)
        self._topics = PassageIndex((skill, _get_topic(skill)) for skill in skills if skill.is_handwritten)

    def find_skill(self, name: str, scope: Scope) -> LibraryEntry | None:
        return next((skill for skill in self._by_name.get(name, ()) if skill.applies_to(scope)), None)

    def find_extended_skill(self, draft: Draft) -> LibraryEntry | None:
        """Return the skill that `draft` names, or else the only skill with the same tools or topic."""
        if draft.watch.skill:
            return self.find_skill(draft.watch.skill, draft.scope)
        card = draft.card
        steps = list(extract_steps(card.body)) if card.kind == "skill" else []
        goal = get_custom_tool_terms(draft) or (steps[-1] if steps else frozenset())
        matches = self._texts.find_passages(goal, draft.scope) if steps or card.kind == "rule" else []
        if steps:
            min_step_count = max(len(steps), 3) / 2
            matches = [match for match in matches if sum(step <= match.terms for step in steps) >= min_step_count]
            matches = [match for match in matches if matches_card_topic(card, match)]
            matches = matches or self._find_skills_by_topic(draft, goal)
        skills = [match.entry for match in matches if goal <= _get_goal_terms(match.entry)]
        skills = skills or [match.entry for match in matches if match.entry.is_handwritten]
        return min(skills, key=LibraryEntry.get_precedence) if len({skill.name for skill in skills}) == 1 else None

    def _find_skills_by_topic(self, draft: Draft, goal: Terms) -> list[Passage]:
        """Return skills whose name and description match the title of `draft`, even if they name few tools."""
        title, verb = extract_terms(draft.card.title), extract_terms(draft.card.title.partition(" ")[0])
        return [
            topic
            for topic in (self._topics.find_passages(verb, draft.scope) if len(title) > 1 else ())
            if title <= topic.terms
            or (compute_overlap(title, topic.terms) >= MIN_TOPIC_OVERLAP and goal <= extract_terms(topic.entry.body))
        ]


def matches_card_topic(card: Card, passage: Passage) -> bool:
    """Return True if `passage` has few code terms beyond those of `card`, or if its topic matches the card's title.

    This excludes a passage that contains the steps of `card` only because it lists every tool.
    """
    topic = _get_topic(passage.entry) if passage.entry.name else passage.text.partition("\n")[0]
    card_terms = extract_code_terms(card.body)
    is_focused = len(extract_code_terms(passage.text) - card_terms) <= len(card_terms)
    return is_focused or compute_overlap(extract_terms(card.title), extract_terms(topic)) >= 0.5


def get_custom_tool_terms(draft: Draft) -> Terms:
    """Return the terms of the custom tools in `draft`. Shell and editor tools are omitted, as all skills use them."""
    return extract_terms(" ".join(tool for tool in draft.watch.tools if get_role(tool, {}) == "other"))


def _get_topic(skill: LibraryEntry) -> str:
    return f"{(skill.name or '').replace('-', ' ')} {skill.description}"


def _get_goal_terms(skill: LibraryEntry) -> Terms:
    if skill.proposal and skill.proposal.watch.tools:
        return get_custom_tool_terms(skill.proposal)
    return extract_terms(f"{skill.name} {(skill.name or '').replace('-', '_')} {skill.description}")
