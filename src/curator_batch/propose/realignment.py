"""Updates stored proposals when a release or a setting renames the errors and projects of their supporting calls."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import select

from curator_batch.cards import EffectTarget
from curator_batch.distill.facts import Distiller
from curator_batch.distill.failures import Failure
from curator_batch.readers.run import Run, ToolCall
from curator_batch.review.auth.access import SYSTEM
from curator_batch.review.storage.audit import AuditBatch, update_proposals
from curator_batch.review.storage.rows import Row, select_where_in
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import proposals
from curator_batch.settings import Settings
from curator_batch.warehouse.database import Warehouse, encode_json

MAX_CAUSES = 10  # cause lines classified again for each proposal and signature
p = proposals.c


class ProposalError(NamedTuple):
    proposal_id: str
    tool: str | None
    signature: str
    subject: str | None
    program: str | None


class _StoredError(NamedTuple):
    proposal_id: str
    company: str | None
    department: str | None
    tool: str | None
    signature: str
    subject: str | None
    program: str | None
    causes: list[str]


class Realignment(NamedTuple):
    errors: list[ProposalError]  # of each proposal's supporting failures
    new_projects: dict[str, str]  # by proposal id


def apply_renames(db: Warehouse, store: Store, settings: Settings, *, dry_run: bool) -> Realignment:
    """Update renamed projects in `store`, and add renamed errors to approved proposals' `watch`, unless `dry_run`."""
    query = select(p.proposal_id, p.company, p.department, p.project, p.watch, p.approved_hash)
    with store.begin_read() as connection:
        rows = connection.execute(query).mappings().all()
    watches = [
        {
            "proposal_id": row["proposal_id"],
            **{name: row["watch"][name] for name in ("tools", "signatures", "subjects")},
        }
        for row in rows
    ]
    with db.transaction():
        db.run("propose/format_1_failures", watches=encode_json(watches))
    limits = [{name: row[name] for name in ("proposal_id", "company", "department", "project")} for row in rows]
    new_projects = db.fetch_mapping("propose/renamed_projects", proposals=encode_json(limits))
    errors = _fetch_errors(db, settings)
    if not dry_run:
        with store.begin_write() as connection, AuditBatch(connection, SYSTEM) as batch:
            update_proposals(connection, dict(_extend_effect_targets(rows, errors)))
            for row in select_where_in(connection, select(proposals), p.proposal_id, new_projects):
                batch.record_change(row, "rename", project=new_projects[row["proposal_id"]])
        db.run("propose/swept_projects")
    return Realignment(errors, new_projects)


def _fetch_errors(db: Warehouse, settings: Settings) -> list[ProposalError]:
    """Return the proposals' errors as stored and as the current code classifies them, as deleted logs are not read."""
    stored = db.fetch_records(_StoredError, "propose/proposal_errors", max_causes=MAX_CAUSES)
    causes = [(error, cause) for error in stored for cause in error.causes]
    distiller = Distiller(settings, settings.home_paths.get_secret())
    reclassified = [
        ProposalError(error.proposal_id, error.tool, fact.signature, fact.subject or error.subject, error.program)
        for (error, _), facts in zip(
            causes, distiller.distill_runs([_build_run(*pair) for pair in causes]), strict=True
        )
        for fact in facts
        if isinstance(fact, Failure)
    ]
    signatures = encode_json([error.signature for error in reclassified])
    known = set(db.fetch_column("propose/known_errors", signatures=signatures))
    errors = [ProposalError(*(getattr(error, name) for name in ProposalError._fields)) for error in stored]
    return list(dict.fromkeys([*errors, *(error for error in reclassified if error.signature in known)]))


def _build_run(error: _StoredError, cause: str) -> Run:
    run = Run(run_id="", company=error.company, department=error.department)
    if error.tool is None:
        run.outcome, run.error = "failure", cause
    else:
        arguments = {"command": error.program} if error.program else {}
        run.events = [ToolCall(name=error.tool, input=arguments, output=cause, is_error=True)]
    return run


def _extend_effect_targets(rows: Sequence[Row], errors: Sequence[ProposalError]) -> Iterator[tuple[str, Row]]:
    """Yield (id, update) for approved `rows` whose `watch` lacks `errors`. Empty lists match all, so stay empty."""
    errors_by_id = defaultdict(list)
    for error in errors:
        errors_by_id[error.proposal_id].append(error)
    for row in rows:
        if not (row["approved_hash"] and (own_errors := errors_by_id[row["proposal_id"]])):
            continue
        watch = EffectTarget.model_validate(row["watch"]).model_dump()
        for name in ("tool", "signature", "subject"):
            watched, actual = set(watch[f"{name}s"]), {getattr(error, name) for error in own_errors}
            if watched and not actual <= watched:
                watch[f"{name}s"] = [] if None in actual else sorted(watched | actual)
        if watch != row["watch"]:
            yield row["proposal_id"], {"watch": watch}
