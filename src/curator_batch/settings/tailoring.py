"""`[tailoring]` and `[departments.NAME]`: thresholds, exclusions, redaction and grouping rules."""

import re
from typing import Literal

from pydantic import Field

from curator_batch.settings.section import Section

Kind = Literal["rule", "skill", "knowledge"]
RULE_OF_THREE = 3


class GroupingRule(Section):
    """Failures whose text matches `pattern` form the error type `name`."""

    name: str
    pattern: re.Pattern[str]
    tool: str | None = None


class Tailoring(Section):
    threshold: int = Field(RULE_OF_THREE, ge=RULE_OF_THREE)
    """The minimum number of independent occurrences of a pattern. It cannot be below the default."""
    skip_kinds: tuple[Kind, ...] = ()
    """Proposal kinds to exclude."""
    skip_tools: tuple[str, ...] = ()
    """Tool names to exclude from proposals; `*` and `?` are wildcards."""
    redact: tuple[re.Pattern[str], ...] = ()
    """Regular expressions to redact, besides the built-in ones."""
    grouping: tuple[GroupingRule, ...] = ()
    """Custom error types, matched in order before the built-in ones."""

    def merge_with(self, general: Tailoring) -> Tailoring:
        """Return `general` with this department's additions. A department cannot relax `general`."""
        return Tailoring(
            threshold=max(self.threshold, general.threshold),
            skip_kinds=self.skip_kinds + general.skip_kinds,
            skip_tools=self.skip_tools + general.skip_tools,
            redact=self.redact + general.redact,
            grouping=self.grouping + general.grouping,
        )
