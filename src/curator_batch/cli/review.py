"""`curator review`: commands that list, show and decide proposals, with the operator role."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Argument, Option

from curator_batch.cli.output import Format, FormatOption, print_json, print_message, print_result
from curator_batch.cli.state import get_settings, get_user_key, open_state
from curator_batch.cli.text_input import edit_text, read_text_file
from curator_batch.errors import CuratorError
from curator_batch.keys import compute_hex_digest
from curator_batch.review.choices import Action, BulkAction, ScopeLevel, StatusFilter

if TYPE_CHECKING:
    from curator_batch.review.auth.access import Actor
    from curator_batch.review.queries import ProposalFilter
    from curator_batch.review.storage.store import Store

app = typer.Typer()
review = typer.Typer(no_args_is_help=True, help="Read proposals and decide them.")
app.add_typer(review, name="review")

Id = Annotated[str, Argument(metavar="ID", help="A proposal's id, or a unique prefix of it.")]
Ids = Annotated[list[str], Argument(metavar="ID...", help="Proposal ids, or unique prefixes of them.")]
User = Annotated[str | None, Option(help="Act on this user's private proposals, and only those.")]
Reason = Annotated[str | None, Option(help="Why, for the history.")]
Days = Annotated[int, Option(help="For how long to snooze.")]
Status = Annotated[StatusFilter, Option(help="`flagged` is approved and in need of another look.")]
Kind = Annotated[Literal["rule", "skill", "knowledge"] | None, Option(help="Only this kind.")]
# As in `cards.Origin`, whose import would slow `--help`.
Origins = Literal["mined", "memory", "feedback", "prompt_edit", "submission", "upkeep", "digest", "recipe"]
Origin = Annotated[Origins | None, Option(help="Only this origin.")]
SourceType = Annotated[str | None, Option(help="Only feedback of this type: review, incident, flag, job or approval.")]
Company = Annotated[str | None, Option(help="Only this company.")]
Department = Annotated[str | None, Option(help="Only this department; '' for global proposals.")]
Project = Annotated[str | None, Option(help="Only what is limited to this project.")]
Search = Annotated[str | None, Option(help="Words that the text must all contain, or an error type's name.")]
Limit = Annotated[int | None, Option(min=1, max=10**9, help="At most this many.")]


@review.command("list")
def list_proposals(
    ctx: typer.Context,
    status: Status = "pending",
    kind: Kind = None,
    origin: Origin = None,
    source_type: SourceType = None,
    company: Company = None,
    department: Department = None,
    project: Project = None,
    search: Search = None,
    limit: Limit = None,
    user: User = None,
    output: FormatOption = Format.table,
) -> None:
    """List proposals, best first."""
    from curator_batch.cli.review_card import print_queue
    from curator_batch.review.queries import ProposalFilter, count_proposals, find_proposals
    from curator_batch.review.viewed_texts import record_viewed_texts

    query_filter = ProposalFilter(status, kind, origin, source_type, company, department, project, search)
    query_filter = _extend_search(ctx, query_filter)
    with _open_review_store(ctx, user) as (store, actor):
        proposals = find_proposals(store, actor, query_filter, limit=limit)
        record_viewed_texts(store, actor, proposals, in_full=output is Format.json)
        flagged_count = count_proposals(store, actor, ProposalFilter("flagged")) if status == "pending" else 0
    if output is Format.json:
        print_json([proposal.to_flat_dict() for proposal in proposals])
    elif proposals:
        print_queue(proposals)
        print_message("Ranks are within a department. Read one with `curator review show ID`.")
    else:
        is_filtered = query_filter != ProposalFilter("pending")
        print_message("No proposals match." if is_filtered else "Nothing is waiting for review.")
    if flagged_count:
        hint = "See `curator review list --status flagged`."
        print_message(f"Approved, but in need of another look: {flagged_count}. {hint}")


@review.command("show")
def show_proposal(ctx: typer.Context, proposal_id: Id, user: User = None, output: FormatOption = Format.table) -> None:
    """Show a proposal's text, rationale and budget."""
    from curator_batch.cli.review_card import print_card
    from curator_batch.review.queries import get_proposal
    from curator_batch.review.viewed_texts import record_viewed_texts

    with _open_review_store(ctx, user) as (store, actor):
        proposal = get_proposal(store, actor, proposal_id)
        record_viewed_texts(store, actor, [proposal])
    if output is Format.json:
        print_json(proposal.to_flat_dict())
    else:
        print_card(proposal)


@review.command("evidence")
def list_evidence(
    ctx: typer.Context, proposal_id: Id, limit: Limit = None, user: User = None, output: FormatOption = Format.table
) -> None:
    """Show a proposal's supporting runs and counterexamples: each call, its error and the calls that followed."""
    from curator_batch.cli.review_card import print_evidence
    from curator_batch.publish.occurrences import read_evidence
    from curator_batch.review.queries import get_proposal

    with _open_review_store(ctx, user) as (store, actor):
        proposal = get_proposal(store, actor, proposal_id, ranked=False)
    evidence = read_evidence(get_settings(ctx), proposal, limit)
    if output is Format.json:
        print_json([item.model_dump(mode="json") for item in (*evidence.supporting, *evidence.counterexamples)])
    else:
        print_evidence(proposal, evidence)


@review.command("history")
def list_history(
    ctx: typer.Context,
    proposal_id: Annotated[str | None, Argument(metavar="[ID]", help="Without it, the whole trail.")] = None,
    limit: Limit = None,
    user: User = None,
    output: FormatOption = Format.table,
) -> None:
    """Show the audit trail, newest first."""
    from curator_batch.cli.review_card import print_history
    from curator_batch.review import history

    with _open_review_store(ctx, user) as (store, actor):
        proposal_ids = [] if proposal_id is None else [_resolve_id(store, actor, proposal_id)]
        entries = history.list_entries(store, actor, *proposal_ids, limit=limit)
    if output is Format.json:
        print_json([entry.model_dump(mode="json") for entry in entries])
    else:
        print_history(entries)


@review.command("approve")
def approve_proposals(
    ctx: typer.Context,
    proposal_ids: Ids,
    text_hash: Annotated[str | None, Option(help="Approve only if the text still has this hash.")] = None,
    reason: Reason = None,
    user: User = None,
) -> None:
    """Approve proposals, or clear their flags. Fails if a text has changed since you last viewed it."""
    from curator_batch.cli.review_card import print_batch
    from curator_batch.review import decisions, queries, viewed_texts

    with _open_review_store(ctx, user) as (store, actor):
        proposals = [queries.get_proposal(store, actor, prefix, ranked=False) for prefix in proposal_ids]
        hashes = {item.proposal_id: item.text_hash if text_hash is None else text_hash for item in proposals}
        if text_hash is None:
            viewed_texts.check_viewed_texts(store, actor, proposals)
        elif len(hashes) > 1:
            raise CuratorError("--text-hash is for one proposal at a time")
        print_batch(store, actor, decisions.apply_decision(store, actor, "approve", hashes, reason))


@review.command("reject")
def reject_proposals(
    ctx: typer.Context,
    proposal_ids: Ids,
    reason: Annotated[str, Option(help="Why, for the history.")],
    user: User = None,
) -> None:
    """Reject proposals. They are not proposed again, even with more evidence."""
    _apply_decision(ctx, user, "reject", proposal_ids, reason)


@review.command("snooze")
def snooze_proposals(
    ctx: typer.Context, proposal_ids: Ids, days: Days = 7, reason: Reason = None, user: User = None
) -> None:
    """Remove proposals from the queue for --days days."""
    _apply_decision(ctx, user, "snooze", proposal_ids, reason, days=days)


@review.command("merge")
def merge_proposals(
    ctx: typer.Context,
    proposal_ids: Ids,
    into: Annotated[str, Option(metavar="ID", help="The proposal that says it already. Its text does not change.")],
    reason: Reason = None,
    user: User = None,
) -> None:
    """Mark proposals as duplicates of the proposal in --into."""
    _apply_decision(ctx, user, "merge", proposal_ids, reason, into=into)


@review.command("retire")
def retire_proposals(ctx: typer.Context, proposal_ids: Ids, reason: Reason = None, user: User = None) -> None:
    """Retire approved items. The next export removes them."""
    _apply_decision(ctx, user, "retire", proposal_ids, reason)


@review.command("edit")
def edit_proposal(
    ctx: typer.Context,
    proposal_id: Id,
    title: Annotated[str | None, Option(help="The new title.")] = None,
    description: Annotated[str | None, Option(help="A skill's new description.")] = None,
    body: Annotated[str | None, Option(help="The new text.")] = None,
    file: Annotated[Path | None, Option(help="Read the new text from this file; - for standard input.")] = None,
    and_approve: Annotated[bool, Option("--approve", help="Approve the edited text at once.")] = False,
    user: User = None,
) -> None:
    """Change a card's text. With no options, it opens your editor. No sweep overwrites an edit."""
    from curator_batch.cli.review_card import print_batch
    from curator_batch.library.submission.editing import edit_card, get_editable_text, get_max_card_bytes
    from curator_batch.review import decisions, queries, viewed_texts

    if file and body is not None:
        raise CuratorError("give --body or --file, not both")
    settings = get_settings(ctx)
    with _open_review_store(ctx, user) as (store, actor):
        proposal = queries.get_proposal(store, actor, proposal_id, ranked=False)
        viewed_texts.check_viewed_texts(store, actor, [proposal] if and_approve else [])
        text = read_text_file(file, get_max_card_bytes(settings)) if file else body
        if text is title is description is None:
            text = edit_text(get_editable_text(proposal.card))
        card = edit_card(proposal.card, settings, text=text, title=title, description=description)
        key = proposal.proposal_id
        batch_id = decisions.edit_proposal(store, actor, key, card, proposal.version, and_approve=and_approve)
        viewed_texts.record_viewed_texts(store, actor, [queries.get_proposal(store, actor, key, ranked=False)])
        print_batch(store, actor, batch_id)


@review.command("promote")
def promote_proposal(
    ctx: typer.Context,
    proposal_id: Id,
    to: Annotated[ScopeLevel | None, Option(help="By default, one step wider.")] = None,
    user: User = None,
) -> None:
    """Copy an approved item to a wider scope. The copy of a private item is pending."""
    from curator_batch.review import submissions

    with _open_review_store(ctx, user) as (store, actor):
        proposal_id = _resolve_id(store, actor, proposal_id)
        copy, _ = submissions.promote_proposal(store, actor, proposal_id, to=to)
    print_result(f"promoted {proposal_id}: it is {copy.status} in the wider scope as {copy.proposal_id}")


@review.command("undo")
def undo_decision(
    ctx: typer.Context,
    proposal_id: Annotated[str | None, Argument(metavar="[ID]", help="Without it, your last command.")] = None,
    user: User = None,
) -> None:
    """Revert the last decision on the proposal ID, or without ID your last command, bulk actions included."""
    from curator_batch.cli.review_card import print_batch
    from curator_batch.review.history import get_last_batch_id, undo_batch

    with _open_review_store(ctx, user) as (store, actor):
        only_id = None if proposal_id is None else _resolve_id(store, actor, proposal_id)
        print_batch(store, actor, undo_batch(store, actor, get_last_batch_id(store, actor, only_id), only_id))


@review.command("bulk")
def apply_bulk_decision(
    ctx: typer.Context,
    action: Annotated[BulkAction, Argument(help="What to do to every match.")],
    status: Annotated[StatusFilter | None, Option(help="By default pending; for retire, approved.")] = None,
    kind: Kind = None,
    origin: Origin = None,
    source_type: SourceType = None,
    company: Company = None,
    department: Department = None,
    project: Project = None,
    search: Search = None,
    limit: Limit = None,
    reason: Reason = None,
    days: Days = 7,
    confirm: Annotated[str | None, Option(metavar="CODE", help="Do it, if all is as in that preview.")] = None,
    yes: Annotated[bool, Option("--yes", help="Do it without a preview.")] = False,
    user: User = None,
) -> None:
    """Apply ACTION to every matching proposal. Without --confirm or --yes, it only prints a preview."""
    from curator_batch.cli.review_card import print_batch, print_preview
    from curator_batch.review import decisions, formatting, queries

    status = status or ("approved" if action == "retire" else "pending")
    query_filter = queries.ProposalFilter(status, kind, origin, source_type, company, department, project, search)
    query_filter = _extend_search(ctx, query_filter)
    if action == "reject" and not reason:
        raise CuratorError("a rejection needs --reason")
    with _open_review_store(ctx, user) as (store, actor):
        matches = queries.find_proposals(store, actor, query_filter, limit=limit)
        proposals = [proposal for proposal in matches if action in proposal.actions]
        hashes = {proposal.proposal_id: proposal.text_hash for proposal in proposals}
        # The code binds --confirm to exactly these proposals and texts.
        code = compute_hex_digest(action, sorted(hashes.items()))[-8:]
        if confirm not in (None, code):
            raise CuratorError("the matching proposals or their texts have changed since that preview; preview again")
        if not proposals:
            print_message(f"Nothing to {action} matches.")
        elif confirm or yes:
            print_batch(store, actor, decisions.apply_decision(store, actor, action, hashes, reason, days=days))
        else:
            print_preview(proposals, with_texts=action == "approve")
            quantity = formatting.pluralize(len(proposals), "proposal")
            print_message(f"Nothing has changed. To {action} {quantity}, repeat the command with --confirm {code}")


@contextmanager
def _open_review_store(ctx: typer.Context, user: str | None) -> Iterator[tuple[Store, Actor]]:
    """Yield the review store and the operator. With `user`, only that user's private proposals are visible."""
    from curator_batch.review.auth.access import get_operator

    with open_state(ctx) as (settings, store):
        yield store, get_operator(get_user_key(settings, user))


def _extend_search(ctx: typer.Context, query_filter: ProposalFilter) -> ProposalFilter:
    """Return `query_filter`, matching error type names too if it has a search. Only then is DuckDB imported."""
    if not query_filter.search:
        return query_filter
    from curator_batch.publish.error_search import add_error_matches

    return add_error_matches(query_filter, get_settings(ctx))


def _resolve_id(store: Store, actor: Actor, id_prefix: str) -> str:
    from curator_batch.review.queries import get_proposal

    return get_proposal(store, actor, id_prefix, ranked=False).proposal_id


def _apply_decision(
    ctx: typer.Context, user: str | None, action: Action, id_prefixes: list[str], reason: str | None, **options: Any
) -> None:
    """Apply `action` to the proposals in `id_prefixes` and print the result. `options` go to `apply_decision`."""
    from curator_batch.cli.review_card import print_batch
    from curator_batch.review.decisions import apply_decision

    with _open_review_store(ctx, user) as (store, actor):
        expected_hashes = dict.fromkeys(_resolve_id(store, actor, prefix) for prefix in id_prefixes)
        if action == "merge":
            options["into"] = options["into"] and _resolve_id(store, actor, options["into"])
        print_batch(store, actor, apply_decision(store, actor, action, expected_hashes, reason, **options))
