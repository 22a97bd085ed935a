"""Canonicalises company and department names that differ only in letter case."""

from collections.abc import Iterable
from typing import NamedTuple


class Tenant(NamedTuple):
    company: str | None
    department: str | None


class ScopeNames:
    """Maps a name to its first spelling in `tenants`. Names are not lowercased, because stored decisions use them."""

    def __init__(self, tenants: Iterable[Tenant]) -> None:
        self._companies: dict[str | None, str | None] = {}
        self._departments: dict[Tenant, str | None] = {}
        for company, department in tenants:
            folded = fold_case(company, department)
            self._companies.setdefault(folded.company, company)
            self._departments.setdefault(folded, department)

    def canonicalize(self, company: str | None, department: str | None) -> Tenant:
        folded = fold_case(company, department)
        return Tenant(self._companies.get(folded.company, company), self._departments.get(folded, department))


def fold_case(company: str | None, department: str | None) -> Tenant:
    return Tenant(company and company.casefold(), department and department.casefold())
