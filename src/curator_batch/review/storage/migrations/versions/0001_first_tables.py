"""Create the initial tables of the review store."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

BLOOM_COLUMNS = [f"sieve_{number}" for number in range(8)]
APPEND_ONLY = {
    "sqlite": [
        """create trigger decisions_stay before delete on decisions
        begin select raise(abort, 'the audit trail is append-only'); end""",
        """create trigger decisions_stay_as_they_are before update on decisions
        begin select raise(abort, 'the audit trail is append-only'); end""",
    ],
    "postgresql": [
        """create function refuse_rewriting() returns trigger language plpgsql
        as $$ begin raise exception 'the audit trail is append-only'; end $$""",
        """create trigger decisions_stay before update or delete or truncate on decisions
        execute function refuse_rewriting()""",
    ],
}


def upgrade() -> None:
    op.create_table(
        "decisions",
        sa.Column("decision_id", sa.Integer, primary_key=True),
        sa.Column("batch_id", sa.Text, nullable=False, index=True),
        sa.Column("decided_at", sa.DateTime, nullable=False),
        *_define_columns(sa.Text, "actor", "role", "action", nullable=False),
        sa.Column("proposal_id", sa.Text, index=True),
        *_define_columns(sa.Text, "subject", "company", "department"),
        sa.Column("is_private", sa.Boolean, nullable=False),
        sa.Column("text_hash", sa.Text),
        sa.Column("before", sa.JSON),
    )
    op.create_table(
        "fingerprints",
        sa.Column("fingerprint", sa.Text, primary_key=True),
        sa.Column("proposal_id", sa.Text, nullable=False, index=True),
    )
    op.create_table(
        "model_calls",
        sa.Column("call_id", sa.Text, primary_key=True),
        sa.Column("called_at", sa.DateTime),
        *_define_columns(sa.Text, "company", "department"),
        sa.Column("is_private", sa.Boolean),
        *_define_columns(sa.Text, "purpose", "model", "status"),
        *_define_columns(sa.BigInteger, "est_input_tokens", "input_tokens", "output_tokens", "charged_tokens"),
        sa.Column("cost_usd", sa.Double),
    )
    op.create_table(
        "model_drafts",
        sa.Column("evidence_hash", sa.Text, primary_key=True),
        *_define_columns(sa.Text, "company", "department", "user_key", "text"),
        sa.Column("created_at", sa.DateTime),
    )
    op.create_table(
        "proposals",
        sa.Column("proposal_id", sa.Text, primary_key=True),
        *_define_columns(sa.Text, "status", "origin", "detector", nullable=False),
        *_define_columns(sa.Text, "company", "department", "project", "agent", "user_key"),
        *_define_columns(sa.BigInteger, *BLOOM_COLUMNS, nullable=False),
        *_define_columns(sa.Text, "kind", "title", "body", nullable=False),
        *_define_columns(sa.Text, "name", "description", "target_skill"),
        *_define_columns(sa.JSON, "change", "metadata", nullable=False),
        *_define_columns(sa.Text, "search_text", "text_hash", nullable=False),
        *_define_columns(sa.Text, "approved_hash", "offered_hash", "draft_hash"),
        sa.Column("is_edited", sa.Boolean, nullable=False),
        sa.Column("source_type", sa.Text),
        *_define_columns(sa.JSON, "why", "watch", "budget", nullable=False),
        sa.Column("support", sa.Integer, nullable=False),
        sa.Column("score", sa.Double, nullable=False),
        *_define_columns(sa.DateTime, "first_seen_at", "last_seen_at"),
        sa.Column("created_at", sa.DateTime, nullable=False),
        *_define_columns(sa.DateTime, "decided_at", "approved_at", "snoozed_until"),
        *_define_columns(sa.Text, "merged_into", "flag", "kept_despite"),
    )
    op.create_table(
        "reasons",
        *_define_columns(sa.Text, "batch_id", "proposal_id", primary_key=True),
        sa.Column("reason", sa.Text, nullable=False),
    )
    op.create_table(
        "revisions",
        *_define_columns(sa.Text, "proposal_id", "text_hash", primary_key=True),
        sa.Column("card", sa.JSON, nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "sessions",
        sa.Column("secret_hash", sa.Text, primary_key=True),
        sa.Column("token_id", sa.Text, nullable=False),
        sa.Column("expires_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "sightings",
        *_define_columns(sa.Text, "actor", "proposal_id", primary_key=True),
        sa.Column("text_hash", sa.Text, nullable=False),
    )
    op.create_table("state", sa.Column("key", sa.Text, primary_key=True), sa.Column("value", sa.JSON))
    op.create_table(
        "sweeps",
        sa.Column("sweep_id", sa.Text, primary_key=True),
        *_define_columns(sa.Text, "kind", "status"),
        *_define_columns(sa.DateTime, "started_at", "finished_at"),
        sa.Column("error", sa.Text),
        sa.Column("report", sa.JSON),
    )
    op.create_table(
        "tokens",
        sa.Column("token_id", sa.Text, primary_key=True),
        sa.Column("secret_hash", sa.Text, nullable=False, unique=True),
        *_define_columns(sa.Text, "name", "role", nullable=False),
        *_define_columns(sa.Text, "company", "department", "user_key"),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("revoked_at", sa.DateTime),
    )
    op.create_table(
        "walls", *_define_columns(sa.Text, "company", "department"), sa.Column("is_private", sa.Boolean, nullable=False)
    )
    _index_proposals()
    for statement in APPEND_ONLY[op.get_bind().dialect.name]:
        op.execute(statement)


def _define_columns(column_type: Any, *names: str, **options: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, column_type, **options) for name in names]


def _index_proposals() -> None:
    scope, filters = ["user_key", "company", "department"], ["kind", "origin", "source_type", *BLOOM_COLUMNS]
    score = sa.text("score desc")
    op.create_index("proposals_best_first", "proposals", ["status", score, "proposal_id", *scope, *filters])
    op.create_index("proposals_by_snooze", "proposals", ["snoozed_until"])
    for name, column in (("proposals_flagged", "flag"), ("proposals_in_force", "approved_hash")):
        condition = sa.text(f"{column} is not null")
        op.create_index(name, "proposals", scope, sqlite_where=condition, postgresql_where=condition)
