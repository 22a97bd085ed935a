"""Builds the transcript of each run and applies every distiller to it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial

from curator_batch.distill.contracts import extract_contracts
from curator_batch.distill.episodes import distill_episodes
from curator_batch.distill.fact import Fact
from curator_batch.distill.failures import extract_failures, set_causes
from curator_batch.distill.instructions import extract_instructions
from curator_batch.distill.notes import extract_notes
from curator_batch.distill.paths import extract_paths
from curator_batch.distill.repository import distill_repository, infer_working_directory, locate_run
from curator_batch.distill.run_facts import build_run_fact, extract_calls_and_requests
from curator_batch.distill.schemas import extract_schema_facts
from curator_batch.distill.tools import get_role, get_script
from curator_batch.distill.transcript import Call, Transcript
from curator_batch.distill.waste import distill_waste
from curator_batch.keys import pseudonymize_user
from curator_batch.parsing.shell import parse_script
from curator_batch.readers.run import Run, ToolCall, UserTurn
from curator_batch.redaction import Redactor
from curator_batch.repositories.checkouts import locate_checkout
from curator_batch.scope import Scope
from curator_batch.settings import Settings

DISTILLERS: tuple[Callable[[Transcript], Iterator[Fact]], ...] = (
    extract_calls_and_requests,
    distill_repository,
    extract_failures,
    distill_waste,
    distill_episodes,
    extract_paths,
    extract_notes,
    extract_instructions,
    extract_schema_facts,
    extract_contracts,
)

_create_redactor = lru_cache(maxsize=64)(Redactor)


class Distiller:
    def __init__(self, settings: Settings, secret: bytes) -> None:
        self._settings = settings
        self._pseudonymize = lru_cache(maxsize=4096)(partial(pseudonymize_user, secret))
        self._locate_checkout = lru_cache(maxsize=4096)(locate_checkout)
        self._get_tailoring = cache(lambda company, department: settings.get_tailoring(Scope(company, department)))

    def get_redactor(self, company: str | None, department: str | None) -> Redactor:
        return _create_redactor(self._get_tailoring(company, department).redact)

    def get_user_key(self, run: Run) -> str | None:
        return self._pseudonymize(run.user) if run.user else None

    def build_transcript(self, run: Run) -> Transcript:
        tailoring = self._get_tailoring(run.company, run.department)
        redact = _create_redactor(tailoring.redact)
        transcript = Transcript(run, _list_calls(run), redact, tailoring, self._settings.capture_prompt_edits)
        transcript.checkout = locate_run(run, self._locate_checkout)
        run.cwd = run.cwd or infer_working_directory(run.project, transcript.calls)
        set_causes(transcript)
        return transcript

    def distill_runs(self, runs: Sequence[Run]) -> list[list[Fact]]:
        """Return a list of facts for each of `runs`. Redact them with `to_arrow_table` before storing or showing."""
        transcripts = list(map(self.build_transcript, runs))
        facts: list[list[Fact]] = [[build_run_fact(t, self.get_user_key(t.run))] for t in transcripts]
        for distiller in DISTILLERS:  # one at a time, so that its code stays in the processor's cache
            for run_facts, transcript in zip(facts, transcripts, strict=True):
                run_facts.extend(distiller(transcript))
        return facts


def _list_calls(run: Run) -> list[Call]:
    calls: list[Call] = []
    turn = 0
    for event_index, event in enumerate(run.events):
        if type(event) is UserTurn:
            turn += 1
        elif type(event) is ToolCall:
            tool_input = event.input
            arguments = tool_input if type(tool_input) is dict else {} if tool_input is None else {"input": tool_input}
            role = get_role(event.name, arguments)
            script = get_script(arguments) if role == "shell" else None
            commands = parse_script(script) if script else ()
            head = len(calls), event_index, turn, event.line, event.name, role, arguments
            result = event.output, event.is_error, event.exit_code
            calls.append(Call(*head, *result, script, commands, event.cwd, event.has_result))
    return calls
