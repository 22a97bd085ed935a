"""The schema and parser of the model's answer."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from curator_batch.errors import CuratorError, get_first_validation_error
from curator_batch.settings.tailoring import Kind

MAX_ANSWER_CHARS = 1 << 20


def _make_schema_strict(schema: dict[str, Any]) -> None:
    """Mark every property of `schema` as required and forbid others, as structured output APIs require."""
    schema |= {"required": list(schema["properties"]), "additionalProperties": False}
    for part in (schema, *schema["properties"].values()):
        part.pop("title", None)


class AnswerModel(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, defer_build=True, json_schema_extra=_make_schema_strict)


class ProposedCard(AnswerModel):
    without_it: str = ""  # makes the model test whether the card adds information; it is not stored
    kind: Kind
    title: str
    body: str
    evidence: list[str]
    replaces: list[str] = Field(default_factory=list)


class Objection(AnswerModel):
    proposal_id: str
    reason: str


class Answer(AnswerModel):
    proposals: list[ProposedCard]
    objections: list[Objection] = Field(default_factory=list)


def parse_answer[T: AnswerModel](text: str, answer_type: type[T]) -> T:
    """Validate `text` as `answer_type`. A Markdown code fence around the JSON is accepted."""
    if len(text) > MAX_ANSWER_CHARS:
        raise CuratorError(f"the answer is longer than {MAX_ANSWER_CHARS:,} characters")
    try:
        return answer_type.model_validate_json(text.strip().strip("`").removeprefix("json"))
    except ValidationError as error:
        field, cause = get_first_validation_error(error.errors())
        raise CuratorError(f"{field}: {cause}" if field else cause) from None
