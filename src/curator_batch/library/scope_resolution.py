"""Infers the scope of a command from the known scopes, when its flags do not specify it."""

import shlex
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from curator_batch.errors import CuratorError
from curator_batch.library.analyst_tables import fetch_analyst_records
from curator_batch.library.loading.manifest import read_manifest
from curator_batch.library.projects import select_project
from curator_batch.review import queries
from curator_batch.review.storage.store import Store
from curator_batch.review.sweeps import NOT_SWEPT
from curator_batch.scope import Scope, match_known_spelling
from curator_batch.settings import Settings

MAX_LISTED = 8


def resolve_export_scope(store: Store, settings: Settings, requested: Scope, directory: Path) -> Scope:
    """Return `requested`, with each field that is None taken from the previous export to `directory`, or inferred."""
    previous = read_manifest(directory).scope
    if requested.department:
        scope = _infer_company(requested, known := queries.list_scopes(store))
        is_unknown = previous and scope.tenant not in (previous.tenant, *known)
        if is_unknown and scope.tenant not in _get_scopes_with_runs(settings):
            consequence = f"{directory} would lose the items of {previous}"
            raise CuratorError(f"{scope} has no runs or proposals, and {consequence}; check the name")
    else:
        approved = _get_approved_scopes(store, requested.user)
        own = [candidate for candidate in approved if candidate.user == requested.user]
        implied = previous or _get_unique_tenant(own or approved)
        if implied and requested.company is requested.department is None:
            scope = replace(requested, company=implied.company, department=implied.department)
        else:
            scope = _infer_company(requested, approved)
    if previous:  # an empty string, unlike None, removes the restriction
        inherited = {name: getattr(previous, name) for name in ("project", "agent") if getattr(scope, name) is None}
        scope = replace(scope, **inherited)
    project = select_project(settings, scope.company, scope.project, directory, queries.list_projects(store))
    return replace(scope, project=project)


def describe_omitted_scopes(store: Store, exported: Scope) -> Iterator[str]:
    """Yield hints about approved items outside `exported`, with the flags that would export them."""
    approved, tenant = _get_approved_scopes(store, exported.user), exported.tenant
    others = {candidate.tenant for candidate in approved} - {Scope(tenant.company), Scope()}
    if others and tenant not in others:
        yield f"Other scopes have approved items, which are exported only by name: {_format_choices(others)}"
    projects = {other.project for other in approved if other.project and other.tenant.contains(tenant)}
    if exported.project and (projects := projects - {exported.project}):
        yield f"Left out what is limited to other projects ({_join_names(projects, ', ')}); --project '' adds it."


def resolve_submission_scope(store: Store, settings: Settings, requested: Scope) -> Scope:
    return _infer_company(requested, [*_get_scopes_with_runs(settings), *queries.list_scopes(store)])


def resolve_recipe_scope(settings: Settings, requested: Scope) -> Scope:
    known = _get_scopes_with_runs(settings)
    scope = (_get_unique_tenant(known) if requested == Scope() else None) or _infer_company(requested, known)
    if scope not in known:
        hint = f"choose one of: {_format_choices(known)}" if known else NOT_SWEPT
        raise CuratorError(f"recipes are made from the runs of one department; {hint}")
    return scope


def _infer_company(requested: Scope, known: Collection[Scope]) -> Scope:
    """Return `requested`, taking a missing company from `known`. Raise CuratorError if the company is ambiguous."""
    requested = match_known_spelling(requested, known)
    if requested.company is not None:
        return replace(requested, company=requested.company or None, department=requested.department or None)
    matches = [other for other in known if requested.department and other.department == requested.department]
    companies = {candidate.company for candidate in matches or known}
    if len(companies) > 1 and (requested.department or None not in companies):
        raise CuratorError(f"several companies fit; add one of: {_format_choices({Scope(name) for name in companies})}")
    company = companies.pop() if len(companies) == 1 else None
    return replace(requested, company=company, department=requested.department or None)


def _get_approved_scopes(store: Store, user: str | None) -> set[Scope]:
    return {item.scope for item in queries.list_approved(store) if item.scope.user in (None, user)}


def _get_scopes_with_runs(settings: Settings) -> list[Scope]:
    return fetch_analyst_records(settings, Scope, "library/used_scopes")


def _get_unique_tenant(scopes: Collection[Scope]) -> Scope | None:
    tenants = {candidate.tenant for candidate in scopes}
    return tenants.pop() if len(tenants) == 1 else None


def _format_choices(scopes: Collection[Scope]) -> str:
    return _join_names(set(map(_format_flags, scopes)), "; ")


def _join_names(names: Collection[str], separator: str) -> str:
    return separator.join(sorted(names)[:MAX_LISTED] + ["..."] * (len(names) > MAX_LISTED))


def _format_flags(scope: Scope) -> str:
    parts = {"--company": scope.company, "--department": scope.department}
    return " ".join(f"{flag} {shlex.quote(value)}" for flag, value in parts.items() if value) or "--company ''"
