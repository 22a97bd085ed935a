"""The set of runs in which a pattern is counted and to which a proposal applies."""

from collections.abc import Collection
from dataclasses import dataclass, replace


@dataclass(frozen=True, slots=True)
class Scope:
    """`company` and `department` isolate tenants; the other fields restrict a proposal within a tenant.

    A `department` of None means the whole company. `user` is a pseudonym and makes the scope private.
    """

    company: str | None = None
    department: str | None = None
    project: str | None = None
    agent: str | None = None
    user: str | None = None

    @property
    def tenant(self) -> Scope:
        """This scope with only `company` and `department` set."""
        return Scope(self.company, self.department)

    @property
    def unrestricted(self) -> Scope:
        """This scope without `project` and `agent`. `user` is kept."""
        return replace(self, project=None, agent=None)

    def contains(self, other: Scope) -> bool:
        """Return True if an item approved for this scope applies to every agent in `other`."""
        other = match_known_spelling(other, [self])
        fields = ("department", "project", "agent", "user")
        return self.company == other.company and all(
            getattr(self, field) in (None, getattr(other, field)) for field in fields
        )

    def __str__(self) -> str:
        return "/".join(part for part in (self.company, self.department) if part) or "everyone"


def match_known_spelling(scope: Scope, known: Collection[Scope]) -> Scope:
    """Return `scope` with its company and department in the letter case of their match in `known`."""
    company = _match_name(scope.company, [candidate.company for candidate in known])
    departments = [candidate.department for candidate in known if company in (None, candidate.company)]
    department = _match_name(scope.department, departments)
    is_unchanged = company == scope.company and department == scope.department
    return scope if is_unchanged else replace(scope, company=company, department=department)


def _match_name(name: str | None, known_names: list[str | None]) -> str | None:
    if not name or name in known_names:
        return name
    return next((known for known in known_names if known and known.casefold() == name.casefold()), name)
