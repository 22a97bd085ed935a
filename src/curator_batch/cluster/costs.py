"""Computes each run's cost from the list prices at its start time, and attributes cost and time to its calls."""

from datetime import datetime
from typing import NamedTuple

from curator_batch import prices
from curator_batch.warehouse.database import Warehouse, encode_json

IDLE_TIMEOUT_MINUTES = 10


class PriceKey(NamedTuple):
    model: str
    priced_at: datetime


def build_run_costs(db: Warehouse, reference_model: str) -> None:
    tiers = [
        {"model": name, "priced_at": priced_at, "is_known": bool(name and prices.find_model(name)), **tier._asdict()}
        for name, priced_at in db.fetch_records(PriceKey, "pricing/requests", chars_per_token=prices.CHARS_PER_TOKEN)
        for tier in prices.get_price_tiers(prices.get_model(name, reference_model), priced_at)
    ]
    db.run("pricing/run_costs", tiers=encode_json(tiers))


def build_wasted_calls(db: Warehouse) -> None:
    db.run("pricing/wasted_calls", idle_timeout_ms=IDLE_TIMEOUT_MINUTES * 60_000)
