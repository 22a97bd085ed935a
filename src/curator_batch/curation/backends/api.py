"""The back end for an OpenAI-compatible server."""

import re
import time
from typing import Annotated, Any
from urllib.parse import parse_qsl, urlsplit

import openai
from pydantic import BaseModel, Field, ValidationError

from curator_batch.curation.backends.messages import Prompt, Reply, TokenCounts
from curator_batch.settings.service import Model

_MAX_RETRY_AFTER_SECONDS = 30
_PROMPT_ERROR_CODES = (400, 413, 422)
_NO_TOKENS = TokenCounts(0, 0)

type _Count = Annotated[int, Field(ge=0, le=10**9)]


class _Usage(BaseModel):
    prompt_tokens: _Count
    completion_tokens: _Count
    total_tokens: _Count = 0


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message = Field(default_factory=_Message)
    finish_reason: str | None = None


class _Completion(BaseModel):
    """A validated chat completion. The client library does not validate responses, and servers vary."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


class _Client(openai.OpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The headers without the values of OPENAI_* variables, which the library would send to any server."""
        headers = {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": self.user_agent}
        return {**headers, **({"api-key": self.api_key} if self.base_url.host.endswith(".azure.com") else {})}


def send_prompt(prompt: Prompt, answer_schema: dict[str, Any], model: Model) -> Reply:
    # Without an explicit key, the library would send OPENAI_API_KEY to whichever server this is.
    key = (model.api_key and model.api_key.get_secret_value()) or "none"
    url = urlsplit(model.base_url.get_secret_value() if model.base_url else "")
    with _Client(
        base_url=url._replace(query="").geturl(),
        default_query=dict(parse_qsl(url.query)),
        api_key=key,
        timeout=prompt.timeout_seconds,
        max_retries=0,  # a retry would be a call that the cap does not count
    ) as client:
        try:
            completion = _Completion.model_validate_json(_post_request(client, prompt, answer_schema))
            return _parse_completion(completion, prompt)
        except openai.APITimeoutError:
            return Reply(failure="timeout", is_outage=True)
        except openai.APIConnectionError as error:
            usage = _NO_TOKENS if type(error.__cause__).__name__ == "ConnectError" else None
            return Reply(usage=usage, failure="no_connection", is_outage=True)
        except openai.APIStatusError as error:
            if (seconds := error.response.headers.get("retry-after", "")).isdecimal():
                time.sleep(min(float(seconds), _MAX_RETRY_AFTER_SECONDS))
            explanation = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body)
            return Reply(
                usage=_NO_TOKENS if error.status_code < 500 else None,
                failure="filtered" if error.code == "content_filter" else f"http_{error.status_code}",
                explanation=explanation.replace(key, "<secret>") if model.api_key else explanation,
                is_outage=error.status_code not in _PROMPT_ERROR_CODES,
            )
        except ValidationError:
            return Reply(failure="bad_response", is_outage=True)


def _post_request(client: openai.OpenAI, prompt: Prompt, answer_schema: dict[str, Any]) -> bytes:
    """Send `prompt`, retrying with an alternative if the server rejects a parameter. Rejections are not billed."""
    schema = {"name": "answer", "strict": True, "schema": answer_schema}
    request: dict[str, Any] = {
        "model": prompt.model,
        "messages": [{"role": "user", "content": prompt.text}],
        "response_format": {"type": "json_schema", "json_schema": schema},
        "max_tokens": prompt.max_output_tokens,  # first, since some servers silently ignore the newer name
    }
    while True:
        try:
            return client.chat.completions.with_raw_response.create(**request).content
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            message = str(error.body)
            if "max_tokens" in request and "max_completion_tokens" in message:
                request["max_completion_tokens"] = request.pop("max_tokens")
            elif "json_schema" in request["response_format"] and re.search("response_format|json_schema", message):
                request["response_format"] = {"type": "json_object"}
            else:
                raise


def _parse_completion(completion: _Completion, prompt: Prompt) -> Reply:
    choice, counts, usage = completion.choices[0], completion.usage, None
    if counts and counts.prompt_tokens:  # some providers count reasoning in the total alone
        usage = TokenCounts(
            counts.prompt_tokens, max(counts.completion_tokens, counts.total_tokens - counts.prompt_tokens)
        )
    if choice.message.refusal:
        return Reply(usage=usage, failure="refused", explanation=choice.message.refusal)
    if choice.finish_reason == "content_filter":
        return Reply(usage=usage, failure="filtered", explanation="the provider's content filter ended the answer")
    if choice.finish_reason == "length":
        explanation = f"the answer reached the context size or max_output_tokens ({prompt.max_output_tokens:,})"
        return Reply(usage=usage, failure="truncated", explanation=explanation)
    return Reply(choice.message.content or "", usage)
