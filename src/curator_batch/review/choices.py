"""The review store's enumerations. The command line's help imports them, so they import nothing slow."""

from typing import Literal

Status = Literal["pending", "snoozed", "approved", "rejected", "merged", "withdrawn", "retired"]
StatusFilter = Literal[Status, "flagged", "all"]
BulkAction = Literal["approve", "reject", "snooze", "retire"]
Action = Literal[BulkAction, "merge"]
ScopeLevel = Literal["department", "global"]
TokenRole = Literal["admin", "reviewer", "user", "agent"]
