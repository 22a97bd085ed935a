"""The input of a detector, and the candidate that the gate receives."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from curator_batch.cards import Card, EffectTarget, Origin, Rationale
from curator_batch.claims import CallReference, Key
from curator_batch.scope import Scope
from curator_batch.settings import Settings
from curator_batch.warehouse.database import Warehouse


@dataclass(frozen=True)
class History:
    """The warehouse after clustering. Detectors read only the runs in its table `window_runs`."""

    db: Warehouse
    settings: Settings
    scopes: dict[int, Scope]  # by `scope_key`
    find_decided_proposal: Callable[[str, Scope, Key], str | None] = lambda *_: None
    """Return the id of the decided or edited proposal that owns a detector's key in a scope."""

    def get_threshold(self, scope_key: int) -> int:
        return self.settings.get_tailoring(self.scopes[scope_key]).threshold


@dataclass(kw_only=True)
class Candidate:
    """A recurring pattern, rendered as a card. The gate counts its support and decides whether it is proposed."""

    detector: str
    scope: Scope  # the gate narrows it to the one project or agent that all evidence comes from
    keys: Sequence[Key]
    card: Card
    evidence: Sequence[CallReference] = ()
    counterexamples: Sequence[CallReference] = ()
    origin: Origin = "mined"
    why: Rationale = field(default_factory=Rationale)
    watch: EffectTarget = field(default_factory=EffectTarget)
    confidence: float = 0.5  # from 0 to 1; of a claim, its backtest's lower bound
    wasted_calls: int | None = None  # calls in the window that the lesson would have avoided
    held_back_reason: str | None = None
    is_contradicted: bool = False  # by the newest runs, so an approved card is reopened
    is_for_operator: bool = False  # an outage or a broken environment: listed, never proposed


type Detector = Callable[[History], Iterable[Candidate]]
