"""Sends the due packs to the configured API or command."""

from collections.abc import Iterator

from curator_batch.curation.answers import Answer
from curator_batch.curation.backends.messages import Prompt
from curator_batch.curation.curator import Curator
from curator_batch.curation.ledger import MeteredModel, ModelCallError
from curator_batch.review.storage.store import Store
from curator_batch.settings import Settings


def send_packs(
    curator: Curator, store: Store, settings: Settings, *, include_unchanged: bool = False
) -> Iterator[tuple[str, bool]]:
    """Yield a status line and an `is_answered` flag for each due pack. A failed pack does not stop the others."""
    options, name = settings.curation, settings.curator_model
    model = MeteredModel(store, settings, uses_command=options.backend == "command")
    for pack in curator.build_due_packs(include_unchanged=include_unchanged):
        prompt = Prompt("curation", pack.scope, pack.request, name, options.max_output_tokens, options.timeout_seconds)
        try:
            answer = model.request_answer(prompt, Answer)
        except ModelCallError as error:
            if error.is_final:
                curator.skip_pack(pack)
            retry = "after new runs, or with `curator curate --all`" if error.is_final else "in the next sweep"
            yield f"{pack.name}: {error}; it is sent again {retry}", False
        else:
            yield f"{pack.name}: covers {curator.describe_coverage(pack)}", True
            curator.submit_answer(pack, answer, name, pack.shown_ids)
