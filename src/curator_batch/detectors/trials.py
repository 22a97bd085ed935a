"""Attaches the trials that a query finds to their claims, without building a Python object for each."""

from collections.abc import Sequence

import numpy as np

from curator_batch.claims import Claim
from curator_batch.warehouse.database import Warehouse, encode_json


def attach_trials(db: Warehouse, claims: Sequence[Claim], query: str, **parameters: object) -> None:
    """Set the trials of `claims` from `query`, which must create `found_trials` with `claim_no` and `Trial` fields."""
    db.run(query, **{name: encode_json(rows) for name, rows in parameters.items()})
    trials = db.connection.table("found_trials").sort("claim_no").to_arrow_table()
    bounds = np.searchsorted(trials["claim_no"].to_numpy(), np.arange(len(claims) + 1))
    for claim, start, end in zip(claims, bounds, bounds[1:], strict=False):
        claim.trials = trials.slice(start, end - start).drop_columns("claim_no")
