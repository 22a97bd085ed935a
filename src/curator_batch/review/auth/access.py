"""Roles, and the scopes that each role may read and decide."""

import getpass
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import ColumnElement, and_, false

from curator_batch.errors import CuratorError
from curator_batch.review.choices import TokenRole
from curator_batch.review.storage.tables import proposals
from curator_batch.scope import Scope

Role = Literal["operator", "system"] | TokenRole


class NotFoundError(CuratorError):
    """Raised for a missing object, and for a proposal outside the actor's scope so that its existence is hidden."""


class ForbiddenError(CuratorError):
    """The actor's role or scope does not permit the operation."""


class ConflictError(CuratorError):
    """The proposal's status or text changed after the actor read it."""


@dataclass(frozen=True)
class Actor:
    """A person, agent or process. `company=None` selects logs without a company, not all companies."""

    name: str
    role: Role
    company: str | None = None
    department: str | None = None
    user: str | None = None  # a pseudonym

    @property
    def signature(self) -> str:
        """Return the name for the audit trail. A user is recorded by pseudonym, since `forget` cannot erase it."""
        return self.user if self.user and self.role != "operator" else self.name

    def _get_scope_filters(self) -> dict[str, str | None] | None:
        """Return the scope fields that a proposal must equal, or None if the actor may decide nothing."""
        filters: dict[Role, dict[str, str | None] | None] = {
            "system": {},
            "operator": {"user": self.user},
            "admin": {"user": None, "company": self.company},
            "reviewer": {"user": None, "company": self.company, "department": self.department},
            "user": {"user": self.user, "company": self.company} if self.user else None,
            "agent": None,
        }
        return filters[self.role]

    def can_decide(self, scope: Scope) -> bool:
        filters = self._get_scope_filters()
        return filters is not None and all(getattr(scope, name) == value for name, value in filters.items())

    def build_visibility_filter(self) -> ColumnElement[bool]:
        """Return `can_decide` as a SQL condition on `proposals`."""
        filters = self._get_scope_filters()
        if filters is None:
            return false()
        return and_(True, *(proposals.c["user_key" if name == "user" else name] == filters[name] for name in filters))

    def check_scope(self, scope: Scope) -> None:
        """Raise ForbiddenError unless the actor may read the approved items of `scope` and submit to it."""
        if self.role in ("operator", "system"):
            return
        is_own_department = self.role == "admin" or scope.department in (None, self.department)
        if scope.company != self.company or not is_own_department or scope.user not in (None, self.user):
            raise ForbiddenError(f"the scope {scope} is outside this token's scope")


SYSTEM = Actor("curator", "system")
"""The actor of sweeps. It can read all proposals, including private ones, but cannot approve any."""


def get_operator(user: str | None = None) -> Actor:
    """Return the actor for the command line. With the pseudonym `user`, only that user's private items are visible."""
    try:
        name = getpass.getuser()
    except KeyError, OSError:  # a container's user may have no name
        name = "operator"
    return Actor(name, "operator", user=user)
