"""Maps a directory or a `--project` value to the name that the last sweep gave the project."""

from collections.abc import Collection, Iterable
from pathlib import Path

from msgspec import Struct

from curator_batch.errors import CuratorError, LogCallback
from curator_batch.library.analyst_tables import has_current_format, open_analyst_tables
from curator_batch.repositories.checkouts import Checkout, locate_checkout
from curator_batch.repositories.directories import hash_directory, is_common_parent, is_generic_name
from curator_batch.repositories.remotes import hash_remote
from curator_batch.settings import Settings
from curator_batch.settings.library import Library
from curator_batch.warehouse.database import Warehouse


class SweptCheckout(Struct):
    project: str
    remote: str | None
    directory_name: str | None
    remote_key: str | None
    directory_key: str | None

    def has_name(self, name: str) -> bool:
        return name == self.directory_name or f"/{self.remote or ''}".casefold().endswith(f"/{name}".casefold())


def select_project(
    settings: Settings, company: str | None, name: str | None, directory: Path, known_projects: Collection[str]
) -> str | None:
    """Return the project that `name` identifies, or that of `directory` if `name` is None. "" is returned unchanged."""
    swept = _fetch_checkouts(settings, company)
    own_project = _identify_project(directory.resolve(), swept, known_projects)
    if name is None:
        return own_project
    if not name or name in known_projects or any(row.project == name for row in swept):
        return name
    # The name of one of the project's directories, or a suffix of its remote.
    projects = sorted({row.project for row in swept if row.has_name(name)})
    if own_project in projects:
        return own_project
    if len(projects) > 1:
        raise CuratorError(f"the project name {name!r} is ambiguous; pass one of {', '.join(projects)} as --project")
    return projects[0] if projects else name


def _fetch_checkouts(settings: Settings, company: str | None) -> list[SweptCheckout]:
    with open_analyst_tables(settings) as db:
        return db.fetch_records(SweptCheckout, "library/checkouts", company=company) if has_current_format(db) else []


def _identify_project(directory: Path, swept: list[SweptCheckout], known_projects: Collection[str]) -> str | None:
    """Return the project of `directory`, or None if it is outside all repositories and project directories.

    A repository that is not in `swept` gets a name that matches no other project.
    """
    checkout = locate_checkout(str(directory))
    remote_key = checkout.remote and f"{hash_remote(checkout.remote):016x}"
    if remote_key and (project := _get_unique_project(row for row in swept if row.remote_key == remote_key)):
        return project
    directory_key = f"{hash_directory(checkout.main_directory):016x}"
    if project := _get_unique_project(row for row in swept if row.directory_key == directory_key):
        return project
    if (project := _match_project_name(checkout, swept, known_projects)) or is_common_parent(str(directory.parent)):
        return project
    return _identify_project(directory.parent, swept, known_projects)


def _match_project_name(checkout: Checkout, swept: list[SweptCheckout], known_projects: Collection[str]) -> str | None:
    """Return the project in `swept` or `known_projects` with the name of `checkout`, or a new name, or None.

    Logs from another machine, or with a `project` field, can be matched only by name.
    """
    paths = [path for path in (checkout.remote, checkout.main_directory) if path]
    names = [path.rpartition("/")[2] for path in paths]
    excluded = {row.project for row in swept if row.remote and checkout.remote}
    swept_projects = {row.project for row in swept}
    for path in paths:
        if (qualified_name := "/".join(path.split("/")[-2:])) in swept_projects - excluded:
            return qualified_name
    for name in names:
        if name in known_projects and name not in swept_projects:
            return name
        matches = {row.project for row in swept if name == row.project or row.has_name(name)}
        if len(matches) == 1 and not matches & excluded and not is_generic_name(name):
            return matches.pop()
    if not checkout.is_root or not known_projects:
        return None
    return paths[0] if names[0] in swept_projects else names[0]


def _get_unique_project(rows: Iterable[SweptCheckout]) -> str | None:
    projects = {row.project for row in rows}
    return projects.pop() if len(projects) == 1 else None


def identify_repository(db: Warehouse, library: Library, log: LogCallback) -> str:
    """Return the project in `db` of the checkout at `library.path`, or log a warning and return an unused name."""
    swept = db.fetch_records(SweptCheckout, "audit/checkouts", company=library.company)
    projects, path = {row.project for row in swept}, Path(library.path).resolve()
    project = _identify_project(path, swept, projects)
    if project is None and len(projects) == 1:  # a plain directory has no identity that could differ
        project = projects.copy().pop()
    if project not in projects:
        log(f"warning: no run belongs to the repository {path}; set `project` for it in [[libraries]]")
    return project or str(path)
