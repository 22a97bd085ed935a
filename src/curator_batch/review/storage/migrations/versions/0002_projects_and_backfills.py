"""Let proposals for different projects share a fingerprint, mark backfilled ones, and record sweeps' sources."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    # SQLite cannot alter a primary key.
    op.drop_index("ix_fingerprints_proposal_id")
    op.execute("create temporary table format_1_fingerprints as select fingerprint, proposal_id from fingerprints")
    op.drop_table("fingerprints")
    op.create_table(
        "fingerprints",
        sa.Column("fingerprint", sa.Text, primary_key=True),
        sa.Column("proposal_id", sa.Text, primary_key=True, index=True),
    )
    op.execute("insert into fingerprints select fingerprint, proposal_id from format_1_fingerprints")
    op.drop_table("format_1_fingerprints")

    op.add_column("sweeps", sa.Column("sources", sa.JSON))
    op.add_column("proposals", sa.Column("backfilled_at", sa.DateTime))
    op.execute(
        """update proposals set backfilled_at = created_at where exists (
            select 1 from sweeps where sweeps.kind = 'backfill' and created_at between started_at and finished_at
        )"""
    )

    # Format 1 recorded no exports, and measured effects from the approval.
    proposals = sa.table("proposals", sa.column("proposal_id"), sa.column("approved_at", sa.DateTime))
    approvals = op.get_bind().execute(sa.select(proposals).where(proposals.c.approved_at.is_not(None)))
    if first_exports := {f"{key} {approved_at}": approved_at.isoformat() for key, approved_at in approvals}:
        state = sa.table("state", sa.column("key"), sa.column("value", sa.JSON))
        op.execute(state.insert().values(key="first_exports", value=first_exports))
