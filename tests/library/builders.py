"""Builders for proposals and libraries."""

from datetime import timedelta

from curator_batch.cards import Card, Draft, EffectTarget
from curator_batch.review import decisions
from curator_batch.review.auth.access import get_operator
from curator_batch.review.storage.tables import get_utc_now
from curator_batch.review.submissions import submit_drafts
from curator_batch.scope import Scope

SUPPORT = Scope("acme", "support")


def build_draft(kind, title, body, scope=SUPPORT, origin="mined", watch=None, **card):
    return Draft(
        origin=origin,
        detector="test",
        scope=scope,
        fingerprints=[f"{title} {body} {card} {scope.project}"],
        card=Card(kind=kind, title=title, body=body, **card),
        watch=EffectTarget(**watch or {}),
        support=3,
    )


def build_rule(body, title="A rule", **overrides):
    return build_draft("rule", title, body, **overrides)


def build_fact(body, title="A fact", **overrides):
    return build_draft("knowledge", title, body, **overrides)


def build_skill(name, body="Do the work.", description="Use for this work.", title="A skill", **overrides):
    return build_draft("skill", title, body, name=name, description=description, **overrides)


def build_playbook(*tools):
    steps = "\n".join(f"{number}. Call `{tool}`." for number, tool in enumerate(tools, start=1))
    return build_skill(
        tools[-1].replace("_", "-"), steps, title=tools[-1].replace("_", " "), watch={"tools": [tools[-1]]}
    )


class Reviewer:
    """Puts proposals into a real review store, and decides them."""

    def __init__(self, store):
        self.store = store

    def submit(self, item):
        return submit_drafts(self.store, get_operator(item.scope.user), [item])[0].proposal_id

    def approve(self, item):
        proposal_id, user = (item, None) if isinstance(item, str) else (self.submit(item), item.scope.user)
        decisions.apply_decision(self.store, get_operator(user), "approve", {proposal_id: None})
        return proposal_id

    def retire(self, proposal_id):
        decisions.apply_decision(self.store, get_operator(), "retire", {proposal_id: None})


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def write_skill(library, name, body, description="Written by hand."):
    return write_text(library / name / "SKILL.md", f"---\nname: {name}\ndescription: {description}\n---\n\n{body}\n")


def read_files(directory):
    return {str(path.relative_to(directory)): path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def read_all_text(directory):
    return b"\n".join(read_files(directory).values()).decode()


def format_day(offset):
    """Return the date `offset` days from today. Approvals are dated now, so later runs are in the future."""
    return (get_utc_now() + timedelta(offset)).date().isoformat()
