"""One template for each claim type."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

from curator_batch.cards import Card
from curator_batch.claims import (
    ArgumentConstraint,
    Claim,
    CuratedLesson,
    EnvironmentFact,
    FailureClaim,
    InstructionClaim,
    Precondition,
    Procedure,
    ProjectChecks,
    SchemaClaim,
    StaleInstruction,
    Substitution,
)
from curator_batch.rendering import failures, procedures
from curator_batch.rendering.instructions import render_instruction
from curator_batch.rendering.schemas import render_schema
from curator_batch.rendering.stale_instructions import render_stale_instruction

_TEMPLATES: dict[type[Claim], Callable[[Any], Card]] = {
    CuratedLesson: attrgetter("card"),
    FailureClaim: failures.render_failure,
    ArgumentConstraint: failures.render_argument_constraint,
    Precondition: failures.render_precondition,
    Substitution: failures.render_substitution,
    EnvironmentFact: failures.render_environment_fact,
    Procedure: procedures.render_procedure,
    ProjectChecks: procedures.render_checks,
    InstructionClaim: render_instruction,
    SchemaClaim: render_schema,
    StaleInstruction: render_stale_instruction,
}


def render_claim(claim: Claim) -> Card:
    return _TEMPLATES[type(claim)](claim)
