"""The review store's tables. A change here needs a migration in `migrations/versions/`."""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

metadata = MetaData()
BLOOM_COLUMNS = tuple(f"sieve_{index}" for index in range(8))  # see `search`


def get_utc_now() -> datetime:
    """Return the current time as a naive UTC datetime, like every stored time."""
    return datetime.now(UTC).replace(tzinfo=None)


class SafeText(TypeDecorator[str]):
    """A text type that replaces NUL, which PostgreSQL rejects, and lone surrogates, which both databases reject."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "\ufffd").encode(errors="replace").decode()


proposals = Table(
    "proposals",
    metadata,
    Column("proposal_id", SafeText, primary_key=True),
    Column("status", SafeText, nullable=False),
    Column("origin", SafeText, nullable=False),
    Column("detector", SafeText, nullable=False),
    Column("company", SafeText),
    Column("department", SafeText),
    Column("project", SafeText),
    Column("agent", SafeText),
    Column("user_key", SafeText),  # set on private proposals
    *(Column(name, BigInteger, nullable=False) for name in BLOOM_COLUMNS),
    Column("kind", SafeText, nullable=False),
    Column("title", SafeText, nullable=False),
    Column("body", SafeText, nullable=False),
    Column("name", SafeText),
    Column("description", SafeText),
    Column("target_skill", SafeText),
    Column("change", JSON, nullable=False),
    Column("metadata", JSON, nullable=False),
    Column("search_text", SafeText, nullable=False),
    Column("text_hash", SafeText, nullable=False),
    Column("approved_hash", SafeText),  # the revision that agents get, which differs while a new one is pending
    Column("offered_hash", SafeText),  # the text last offered, so that a revisable item offers each text once
    Column("draft_hash", SafeText),  # lets a sweep skip a draft that it has recorded already
    Column("is_edited", Boolean, nullable=False),
    Column("source_type", SafeText),
    Column("why", JSON, nullable=False),
    Column("watch", JSON, nullable=False),
    Column("budget", JSON, nullable=False),
    Column("support", Integer, nullable=False),
    Column("score", Double, nullable=False),
    Column("first_seen_at", DateTime),
    Column("last_seen_at", DateTime),
    Column("created_at", DateTime, nullable=False),
    Column("decided_at", DateTime),
    Column("approved_at", DateTime),
    Column("snoozed_until", DateTime),
    Column("merged_into", SafeText),
    Column("flag", SafeText),  # why an approved item must be reviewed again
    Column("kept_despite", SafeText),  # the flag that a reviewer dismissed, which is not raised again
    Column("backfilled_at", DateTime),  # when a backfill put it in the queue; cleared once a sweep finds it
)
_p = proposals.c
_SCOPE_COLUMNS = (_p.user_key, _p.company, _p.department)
_FILTER_COLUMNS = (_p.kind, _p.origin, _p.source_type, *(_p[name] for name in BLOOM_COLUMNS))
# This lets the queue be paged, filtered, counted and searched without sorting or reading a card. The scope follows
# the order, since PostgreSQL would sort again behind a column that is tested for null.
Index("proposals_best_first", _p.status, _p.score.desc(), _p.proposal_id, *_SCOPE_COLUMNS, *_FILTER_COLUMNS)
Index("proposals_by_snooze", _p.snoozed_until)
for _name, _condition in (
    ("proposals_flagged", _p.flag.is_not(None)),
    ("proposals_in_force", _p.approved_hash.is_not(None)),
):
    Index(_name, *_SCOPE_COLUMNS, sqlite_where=_condition, postgresql_where=_condition)

# One row per company and department with a proposal. It avoids a scan of `proposals` for each page.
tenants = Table(
    "walls",
    metadata,
    Column("company", SafeText),
    Column("department", SafeText),
    Column("is_private", Boolean, nullable=False),
)

revisions = Table(
    "revisions",
    metadata,
    Column("proposal_id", SafeText, primary_key=True),
    Column("text_hash", SafeText, primary_key=True),
    Column("card", JSON, nullable=False),
    Column("created_at", DateTime, nullable=False),
)

fingerprints = Table(
    "fingerprints",
    metadata,
    Column("fingerprint", SafeText, primary_key=True),
    Column("proposal_id", SafeText, primary_key=True, index=True),  # several, if they are for different projects
)

# The audit trail. Triggers refuse updates and deletes, so text that `forget` must erase is kept out of it.
decisions = Table(
    "decisions",
    metadata,
    Column("decision_id", Integer, primary_key=True),
    Column("batch_id", SafeText, nullable=False, index=True),  # the rows of one command, which are undone together
    Column("decided_at", DateTime, nullable=False),
    Column("actor", SafeText, nullable=False),
    Column("role", SafeText, nullable=False),
    Column("action", SafeText, nullable=False),
    Column("proposal_id", SafeText, index=True),
    Column("subject", SafeText),  # a token's id, a merge's target, an undone batch, or whose item was promoted
    Column("company", SafeText),
    Column("department", SafeText),
    Column("is_private", Boolean, nullable=False),
    Column("text_hash", SafeText),
    Column("before", JSON(none_as_null=True)),  # what an undo restores
)

reasons = Table(
    "reasons",
    metadata,
    Column("batch_id", SafeText, primary_key=True),
    Column("proposal_id", SafeText, primary_key=True),
    Column("reason", SafeText, nullable=False),
)

# The text that each operator last saw at the command line, to which an approval there is bound.
viewed_texts = Table(
    "sightings",
    metadata,
    Column("actor", SafeText, primary_key=True),
    Column("proposal_id", SafeText, primary_key=True),
    Column("text_hash", SafeText, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("token_id", SafeText, primary_key=True),
    Column("secret_hash", SafeText, nullable=False, unique=True),
    Column("name", SafeText, nullable=False),
    Column("role", SafeText, nullable=False),
    Column("company", SafeText),
    Column("department", SafeText),
    Column("user_key", SafeText),
    Column("created_at", DateTime, nullable=False),
    Column("revoked_at", DateTime),
)

sessions = Table(
    "sessions",
    metadata,
    Column("secret_hash", SafeText, primary_key=True),
    Column("token_id", SafeText, nullable=False),
    Column("expires_at", DateTime, nullable=False),
)

sweeps = Table(
    "sweeps",
    metadata,
    Column("sweep_id", SafeText, primary_key=True),
    Column("kind", SafeText),
    Column("status", SafeText),
    Column("started_at", DateTime),
    Column("finished_at", DateTime),
    Column("error", SafeText),
    Column("report", JSON(none_as_null=True)),
    Column("sources", JSON(none_as_null=True)),  # a `SourceStatus` for each
)

state = Table("state", metadata, Column("key", SafeText, primary_key=True), Column("value", JSON))

model_calls = Table(
    "model_calls",
    metadata,
    Column("call_id", SafeText, primary_key=True),
    Column("called_at", DateTime),
    Column("company", SafeText),
    Column("department", SafeText),
    Column("is_private", Boolean),
    Column("purpose", SafeText),
    Column("model", SafeText),
    Column("status", SafeText),
    Column("est_input_tokens", BigInteger),
    Column("input_tokens", BigInteger),
    Column("output_tokens", BigInteger),
    Column("charged_tokens", BigInteger),
    Column("cost_usd", Double),
)

model_drafts = Table(
    "model_drafts",
    metadata,
    Column("evidence_hash", SafeText, primary_key=True),
    Column("company", SafeText),
    Column("department", SafeText),
    Column("user_key", SafeText),
    Column("text", SafeText),
    Column("created_at", DateTime),
)
