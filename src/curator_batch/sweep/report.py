"""The counts and messages of one sweep. Field names are part of `curator status --format json`."""

from pydantic import Field

from curator_batch.cards import StrictModel


class Report(StrictModel):
    is_dry_run: bool = False
    is_backfill: bool = False
    is_unchanged: bool = False  # the inputs equal those of the previous sweep
    files_read: int = 0
    files_unchanged: int = 0
    files_forgotten: int = 0
    files_skipped: int = 0
    runs_read: int = 0
    runs_replaced: int = 0  # records superseded by another version of their run
    calls_without_results: int = 0  # in formats of which no call has one
    rejects: int = 0
    formats: list[str] = Field(default_factory=list)
    unread: list[str] = Field(default_factory=list)  # the first few rejects and skipped files
    all_runs: int = 0
    window_runs: int = 0
    calls: int = 0
    failures: int = 0
    patterns: int = 0
    held_back: int = 0
    new_proposals: int = 0
    withdrawn: int = 0
    pending: int = 0
    curation: str | None = None  # the totals of the stage `curate`, if it ran
    drift: list[str] = Field(default_factory=list)
    problems: list[str] = Field(default_factory=list)  # sources that yielded no run, which fail the sweep
    # Text from logs is shown but not kept with the sweep's record, where `forget` could not reach it.
    curated_packs: list[str] = Field(default_factory=list, exclude=True)  # the failed ones first
    best_new: list[str] = Field(default_factory=list, exclude=True)
    for_operator: list[str] = Field(default_factory=list, exclude=True)
