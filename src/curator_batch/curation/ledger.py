"""Records each model call and its cost, and enforces the weekly cap.

A call is charged its maximum cost before it is made and corrected afterwards, so a crash can overcount but never
undercount. Writers of the store are serialised, so two sweeps cannot both reserve the remaining budget.
"""

import secrets
from collections.abc import Callable
from datetime import timedelta
from typing import Any, NamedTuple

from sqlalchemy import func, select

from curator_batch.curation.answers import AnswerModel, parse_answer
from curator_batch.curation.backends.command import run_command
from curator_batch.curation.backends.messages import Prompt, Reply, TokenCounts
from curator_batch.errors import CuratorError
from curator_batch.evidence.masking import truncate_text
from curator_batch.markdown import collapse_whitespace
from curator_batch.prices import calculate_price, estimate_token_count, get_model
from curator_batch.redaction import Redactor
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import get_utc_now, model_calls
from curator_batch.scope import Scope
from curator_batch.settings import Settings

MAX_CONSECUTIVE_OUTAGES = 3
_WEEK = timedelta(days=7)
_HIDDEN_INPUT_TOKENS = 500  # a chat template's preamble, and the schema, which some providers bill
_MAX_EXPLANATION_CHARS = 300
_calls = model_calls.c
_TOTALS = select(func.coalesce(func.sum(_calls.charged_tokens), 0), func.coalesce(func.sum(_calls.cost_usd), 0))


class Cost(NamedTuple):
    tokens: float = 0
    usd: float = 0


class ModelCallError(CuratorError):
    """A model call returned no valid answer."""

    def __init__(self, message: str, *, is_final: bool = False) -> None:
        super().__init__(message)
        self.is_final = is_final  # the same prompt would fail again


class MeteredModel:
    """Sends prompts within the weekly token and USD caps, and stops after `MAX_CONSECUTIVE_OUTAGES` outages."""

    def __init__(self, store: Store, settings: Settings, *, uses_command: bool = False) -> None:
        self._store, self._settings = store, settings
        self._uses_command, self._outage_count = uses_command, 0

    def request_answer[T: AnswerModel](
        self, prompt: Prompt, answer_type: type[T], find_problem: Callable[[T], str | None] = lambda _: None
    ) -> T:
        """Return the `answer_type` for `prompt`; raise ModelCallError on failure or if `find_problem` rejects it."""
        if self._outage_count >= MAX_CONSECUTIVE_OUTAGES:
            raise ModelCallError(f"not sent after {MAX_CONSECUTIVE_OUTAGES} failures in a row")
        call_id = self._reserve_call(prompt)
        reply = self._send_prompt(prompt, answer_type.model_json_schema())
        self._outage_count = self._outage_count + 1 if reply.is_outage else 0
        status, explanation, answer = reply.failure, reply.explanation, None
        if not status:
            try:
                status = find_problem(answer := parse_answer(reply.text, answer_type))
            except CuratorError as error:
                status, explanation = "bad_json", str(error)
        self._record_call_result(call_id, prompt, reply, status or "accepted")
        if status or answer is None:
            redact = Redactor(self._settings.get_tailoring(prompt.scope).redact)
            shown = truncate_text(collapse_whitespace(redact(explanation)), _MAX_EXPLANATION_CHARS)
            raise ModelCallError(": ".join(filter(None, [status, shown])), is_final=not reply.is_outage)
        return answer

    def _send_prompt(self, prompt: Prompt, answer_schema: dict[str, Any]) -> Reply:
        if self._uses_command:
            return run_command(prompt, answer_schema, self._settings.curation.command)
        try:
            from curator_batch.curation.backends.api import send_prompt
        except ImportError:
            explanation = "install the extra `model`"
            return Reply(usage=TokenCounts(0, 0), failure="no_connection", explanation=explanation, is_outage=True)
        return send_prompt(prompt, answer_schema, self._settings.model)

    def _reserve_call(self, prompt: Prompt) -> str:
        # Upper bound: one token per byte.
        worst_case = TokenCounts(len(prompt.text.encode()) + _HIDDEN_INPUT_TOKENS, prompt.max_output_tokens)
        options, worst_usd = self._settings.model, calculate_cost(worst_case, prompt.model, self._settings)
        call_id, scope = secrets.token_hex(8), prompt.scope
        with self._store.begin_write() as connection:
            tokens, usd = connection.execute(_TOTALS.where(_calls.called_at > get_utc_now() - _WEEK)).one()
            if tokens + sum(worst_case) > options.weekly_cap_tokens or usd + worst_usd > options.weekly_cap_usd:
                needed = f"{sum(worst_case):,} tokens, ${worst_usd:,.2f}"
                raise ModelCallError(f"not sent: its worst case ({needed}) could exceed the weekly cap")
            insertion = model_calls.insert().values(
                call_id=call_id,
                called_at=get_utc_now(),
                company=scope.company,
                department=scope.department,
                is_private=scope.user is not None,
                purpose=prompt.purpose,
                model=prompt.model,
                status="unfinished",
                est_input_tokens=estimate_token_count(prompt.text),
                charged_tokens=sum(worst_case),
                cost_usd=worst_usd,
            )
            connection.execute(insertion)
        return call_id

    def _record_call_result(self, call_id: str, prompt: Prompt, reply: Reply, status: str) -> None:
        """Store `status` and the usage in `reply`. Without reported usage, the worst-case charge remains."""
        values: dict[str, object] = {"status": status}
        if usage := reply.usage:
            cost_usd = reply.cost_usd or calculate_cost(usage, prompt.model, self._settings)
            values |= {"input_tokens": usage.input, "output_tokens": usage.output}
            values |= {"charged_tokens": sum(usage), "cost_usd": cost_usd}
        with self._store.begin_write() as connection:
            connection.execute(model_calls.update().where(_calls.call_id == call_id).values(values))


def calculate_cost(tokens: TokenCounts, model: str | None, settings: Settings) -> float:
    """Return the USD cost of `tokens` at the configured prices, else those of `model` or `reference_model`."""
    if prices := settings.model.usd_per_million_tokens:
        return (tokens.input * prices[0] + tokens.output * prices[1]) / 1e6
    return calculate_price(get_model(model, settings.reference_model), *tokens)


def fetch_weekly_spending(store: Store) -> dict[Scope, Cost]:
    """Return the tokens and dollars of the last seven days, by department."""
    query = _TOTALS.add_columns(_calls.company, _calls.department).group_by(_calls.company, _calls.department)
    with store.begin_read() as connection:
        rows = connection.execute(query.where(_calls.called_at > get_utc_now() - _WEEK))
        return {Scope(company, department): Cost(int(tokens), usd) for tokens, usd, company, department in rows}
