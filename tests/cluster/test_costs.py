import random
from datetime import datetime, timedelta

import pytest
from genai_prices import Usage, calc_price

from tests.logs import run, write_log

MODEL = "claude-sonnet-4-5"
USAGE = {
    "input_tokens": 1000,
    "output_tokens": 0,
    "cache_read_input_tokens": 10_000,
    "cache_creation_input_tokens": 100_000,
    "cache_creation": {"ephemeral_5m_input_tokens": 60_000, "ephemeral_1h_input_tokens": 40_000},
}


def build_assistant_record(session_id, usage, model=MODEL, timestamp="2026-03-02T09:00:00Z"):
    message = {"id": f"msg_{session_id:0>24}", "model": model, "content": [{"type": "text", "text": "Done"}]}
    record = {"type": "assistant", "sessionId": str(session_id), "uuid": f"u{session_id}", "timestamp": timestamp}
    return record | {"message": message | {"usage": usage}}


def get_costs(curator):
    return {row["run_id"]: row["cost_usd"] for row in curator.query("select run_id, cost_usd from runs")}


def test_cache_writes_are_priced_by_time_to_live(curator):
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Done", "usage": USAGE}]
    write_log(curator.logs / "chat.jsonl", [{"id": "chat", "model": MODEL, "messages": messages}])
    curator.sweep([build_assistant_record("session", USAGE)])
    expected = (1000 * 3 + 10_000 * 0.3 + 60_000 * 3.75 + 40_000 * 6) / 1e6
    assert list(get_costs(curator).values()) == pytest.approx([expected] * 2)


def test_a_run_is_priced_as_of_its_start(curator):
    days = {"before": "2025-06-09", "after": "2025-06-10"}  # the day on which o3 became 80% cheaper
    curator.sweep([run(name, day=day, model="o3", input_tokens=100_000, output_tokens=0) for name, day in days.items()])
    assert get_costs(curator) == pytest.approx({"before": 1.0, "after": 0.2})


def test_costs_equal_the_price_library_for_random_requests(curator):
    generator, expected = random.Random(6), {}
    for index in range(150):
        model = generator.choice([MODEL, "claude-opus-4-6", "gpt-5.4", "gemini-2.5-pro", "deepseek-chat", "o3"])
        started_at = datetime(2025, 5, 1) + timedelta(minutes=generator.randrange(800_000))
        total = generator.choice([199_999, 200_000, 200_001, 272_000, 272_001, generator.randrange(3000, 400_000)])
        read, write_5m, write_1h = (generator.randrange(total // 3) for _ in range(3))
        usage = {
            "input_tokens": total - read - write_5m - write_1h,
            "output_tokens": 500,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": write_5m + write_1h,
            "cache_creation": {"ephemeral_1h_input_tokens": write_1h},
        }
        write_log(curator.logs / f"{index}.jsonl", [build_assistant_record(index, usage, model, f"{started_at}Z")])
        reference = Usage(
            input_tokens=total,
            output_tokens=500,
            cache_read_tokens=read,
            cache_write_tokens=write_5m + write_1h,
            cache_write_1h_tokens=write_1h,
        )
        expected[str(index)] = float(calc_price(reference, model, genai_request_timestamp=started_at).total_price)
    curator("sweep", curator.logs)
    assert get_costs(curator) == pytest.approx(expected)
