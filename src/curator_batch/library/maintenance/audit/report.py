"""Audits each project's instruction files, and stores the result for the analyst tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from curator_batch.cards import Draft
from curator_batch.claims import StaleInstruction
from curator_batch.detectors.candidate import History
from curator_batch.library.loading import skill_file
from curator_batch.library.loading.entries import LibraryFile, SkillLibrary, is_manifest
from curator_batch.library.maintenance.audit.commands import Action, audit_commands, parse_commands
from curator_batch.library.maintenance.audit.mentions import Finding, find_mentions
from curator_batch.library.maintenance.audit.paths import PathUse, audit_paths
from curator_batch.library.search.placement import NOT_FOLLOWED
from curator_batch.parsing.programs import CHECKS
from curator_batch.prices import estimate_token_count
from curator_batch.redaction import Redactor
from curator_batch.scope import Scope
from curator_batch.warehouse.database import encode_json

_AGENT_FAMILIES = ("claude", "codex", "gemini", "copilot", "cursor")  # as they occur in agent and file names


class _Project(NamedTuple):
    scope_key: int
    project: str | None
    is_only_project: bool
    weekly_usd_per_token: dict[str, float]  # by agent


@dataclass
class Audit:
    findings: list[tuple[Scope, Finding]] = field(default_factory=list)
    file_rows: list[dict[str, object]] = field(default_factory=list)

    @property
    def claims(self) -> list[StaleInstruction]:
        return list({id(finding.claim): finding.claim for _, finding in self.findings if finding.claim}.values())


def audit_instructions(history: History, library: SkillLibrary) -> Audit:
    """Return the audit of the files in `library` against the runs of each project in `history`.

    A file without a project is audited only if all runs belong to one project.
    """
    audit, files = Audit(), [file for file in library.files if not is_manifest(file)]
    for row in history.db.fetch_records(_Project, "audit/projects") if files else ():
        scope = replace(history.scopes[row.scope_key], project=row.project)
        loaded = [file for file in files if _is_loaded_in_scope(file, scope)]
        audit.file_rows += [_build_file_row(scope, file, loaded, row.weekly_usd_per_token) for file in loaded]
        if audited := [file for file in loaded if file.library.project or row.is_only_project]:
            audit.findings += [(scope, finding) for finding in _audit_project(history, row, scope, audited)]
    return audit


def save_audit(history: History, audit: Audit, patterns: Sequence[tuple[Draft, str | None, str | None]]) -> None:
    """Write `audit` to the warehouse. `patterns` has each draft with its proposal id and held-back reason."""
    proposed = ((draft.scope, draft.fingerprints[0], key) for draft, key, _ in patterns if key)
    proposal_ids = {(scope.tenant, scope.project, fingerprint): key for scope, fingerprint, key in proposed}
    rows = []
    for scope, (mention, status, success_count, failure_count, alternative, claim) in audit.findings:
        fingerprint = claim.keys[0].compute_fingerprint(claim.claim_type) if claim else ""
        rows.append(
            _build_scope_columns(scope)
            | {"file": mention.file.relative_path, "line": mention.line_number, "text": mention.text}
            | {"kind": "path" if mention.is_path else "command", "status": status, "alternative": alternative}
            | {"success_count": success_count, "failure_count": failure_count}
            | {"proposal_id": proposal_ids.get((scope.tenant, scope.project, fingerprint))}
        )
    rows += [
        _build_scope_columns(draft.scope)
        | {"file": reason.removeprefix(NOT_FOLLOWED), "kind": "lesson", "text": draft.card.title}
        | {"status": "not followed", "failure_count": draft.support}
        for draft, _, reason in patterns
        if reason and reason.startswith(NOT_FOLLOWED) and not draft.scope.user
    ]
    history.db.run("audit/save", instructions=encode_json(rows), files=encode_json(audit.file_rows))


def _audit_project(history: History, row: _Project, scope: Scope, files: Sequence[LibraryFile]) -> Iterator[Finding]:
    db, threshold = history.db, history.get_threshold(row.scope_key)
    redact = Redactor(history.settings.get_tailoring(scope).redact)
    mentions = [mention for file in files for mention in find_mentions(file) if redact(mention.line) == mention.line]
    parameters = {"scope_key": row.scope_key, "project": row.project}
    commands = [command for mention in mentions if not mention.is_path for command in parse_commands(mention, redact)]
    steps = sorted({command.step.name for command in commands})
    actions = db.fetch_records(Action, "audit/commands", steps=steps, purposes=sorted(CHECKS), **parameters)
    yield from audit_commands(scope, commands, actions, threshold)
    if paths := [mention for mention in mentions if mention.is_path]:
        yield from audit_paths(scope, paths, db.fetch_records(PathUse, "audit/paths", **parameters), threshold)


def _is_loaded_in_scope(file: LibraryFile, scope: Scope) -> bool:
    return all(getattr(file.library, name) in (None, value) for name, value in _build_scope_columns(scope).items())


def _build_file_row(
    scope: Scope, file: LibraryFile, loaded: Sequence[LibraryFile], weekly_usd_per_token: dict[str, float]
) -> dict[str, object]:
    """Return the table row with the token count and weekly cost of `file`.

    A skill counts only its description. The cost of a file that is loaded on demand is None.
    """
    name = file.relative_path.lower()
    is_skill = file.path.name.lower() == skill_file.FILE_NAME.lower()
    text = skill_file.parse_fields(file.text).get("description", "") if is_skill else file.text
    rates = [rate for agent, rate in weekly_usd_per_token.items() if _is_loaded_by_agent(name, agent, loaded)]
    is_nested, token_count = "/" in name and name[0] != ".", estimate_token_count(text)
    is_on_demand = not is_skill and (is_nested or skill_file.split_front_matter(file.text)[0])
    cost = None if is_on_demand or not weekly_usd_per_token else token_count * sum(rates)
    return _build_scope_columns(scope) | {
        "file": file.relative_path,
        "est_tokens": token_count,
        "est_weekly_cost_usd": cost,
    }


def _is_loaded_by_agent(name: str, agent: str, files: Sequence[LibraryFile]) -> bool:
    """Return True if `agent` loads the file `name`, or if the agent's family is unknown.

    An agent with its own instruction file in `files` loads AGENTS.md only if that file mentions it.
    """
    family = next((family for family in _AGENT_FAMILIES if family in agent), None)
    if family and name == "agents.md":
        own_files = [file for file in files if file.path.name.lower() == f"{family}.md"]
        return not own_files or any("AGENTS.md" in file.text for file in own_files)
    return not family or family in name or not any(other in name for other in _AGENT_FAMILIES)


def _build_scope_columns(scope: Scope) -> dict[str, object]:
    return {"company": scope.company, "department": scope.department, "project": scope.project}
