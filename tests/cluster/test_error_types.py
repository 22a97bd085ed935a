"""Grouping of failures into error types."""

import random

import pytest

from curator_batch.cluster.templates import learn_templates
from tests.distill.cause_helpers import get_cause, make_failed_call
from tests.logs import call, run, shell, write_log

FRUIT = ["apple", "pear", "plum", "fig", "lime", "mango", "peach", "melon"]
SAME_TYPE = [
    [f"Not enough stock for {fruit} today" for fruit in FRUIT[:3]],
    [f"{fruit} cannot be sold by weight" for fruit in FRUIT],
    [f"Transfer from {a} to {b} was declined" for a, b in [("Ines", "Otto"), ("Ada", "Bo"), ("Cy", "Di")]],
    [f"Kein Lagerplatz für {name} in dieser Halle" for name in ["Birnen", "Feigen", "Limetten"]],
    [f"找不到用户{name}的账户" for name in ["张三", "李四", "王五", "赵六", "孙七", "周八", "吴九", "郑十"]],
    ["Guest 12 has left the hotel", "Guest otto has left the hotel"],
    ["Voucher V-12 not found", "Error: voucher not found."],
    ["Missing fields: day", "Missing fields: day, room, guest_count"],
    ["No wing named 'East'", "No wing named 'the old mill annex'"],
    ['{"message": "Too soon", "id": "aXbY"}', '{\n "trace": 7,\n "message": "Too soon"\n}'],
    ["Room is taken", "Room is taken. Please try another day."],
    [f"{wrapper}: the calendar is being rebuilt" for wrapper in ["Error saving day", "Failed to sync", "OSError"]],
    ["The wing closes at night. Doors open later.", "The wing closes at night. Ask the porter."],
    ["Bad size. Valid sizes: small, large", "Bad size. Valid sizes: tall, grande, venti"],
    [f"ENOENT: no such file or directory, {operation} '/srv/a'" for operation in ["open", "scandir"]],
    [f"Bad request: {field}: may not be blank" for field in ["wing", "room"]],
    ["Cannot add string to number in a rate", "Cannot add null to array in a rate"],
    ["Lift call ended: net::ERR_STUCK at /wing/3", "Lift call ended: net::ERR_STUCK; maybe the door is open?"],
    ["Rebooking of R-1 is not allowed", "Rebooking from R-2 is not allowed"],
    ["TypeError: cart.sum is not a function", "rooms.map: TypeError: total is not a function"],
    ["Booking failed at step 'pay' due to: the card has no funds", "desk.pay: the card has no funds"],
]
DISTINCT_TYPES = [
    [f"The booking is {state} and cannot change" for state in ["paid", "cancelled", "archived", "pending"]],
    [f"Limit for rooms {how} this month" for how in ["enabled", "disabled", "exceeded"]],
    [f"Gateway gave status {code} for the room" for code in range(401, 412)],
    [f"Call ended with {code} from the bank" for code in ["CARD_LOST", "CARD_EXPIRED", "NO_FUNDS"]],
    [f"{thing} not found in the register" for thing in ["guest", "room", "voucher"]],
    [f"Failed to {verb} the guest record" for verb in ["create", "update", "delete"]],
    [f"Die {thing} wurde leider nicht gefunden" for thing in ["Datei", "Tabelle", "Buchung"]],
    [f"No se pudo reservar la sala: {why}" for why in ["aforo lleno", "pago rechazado", "sala cerrada", "sin luz"]],
    ["Error: ValueError('Room 3 is taken')", "Error: ValueError('Room 3 is shut')"],
    ["Unknown error: disk on fire", "Unknown error: lift stuck"],
    ["Payment ended with code card_lost", "Payment ended with code card_velocity"],
    ["Client error '409 Conflict' for the room", "Client error '422 Unprocessable Entity' for the room"],
    [f"Move refused for R-1: lift {state} (safety check)" for state in ["stuck", "offline", "full", "busy"]],
    [f"Move refused for R-1: lift {letter}cked at night" for letter in "abcdefgh"],
    ["Booking failed\nReason: no beds", "Booking failed\nReason: card stolen"],
    ["Unable to book the room for this guest. Wing shut.", "Unable to book the room for this guest. Card stolen."],
    [f'{{"message": "Validation Failed", "errors": [{{"message": "{text}"}}]}}' for text in ["too soon", "no beds"]],
    [f"Lift call ended: net::{code} at /wing/3" for code in ["ERR_STUCK", "ERR_OVERLOAD"]],
    [f"The guest list should be a valid {expected}" for expected in ["string", "array"]],
    [f"Cannot move guests {direction} R-1" for direction in ["to", "from"]],
    [f"{state}: the booking cannot change" for state in ["cancelled", "archived"]],
    ["No such container: web", "container web is not running"],
    [f'{{"error": "rate {why}\\nLINE 1: rate\\n ^\\n"}}' for why in ["is unset", "is text"]],
    ["Wing 3 is open", "Wing 3 is not open"],
    ["BankError: 'card stolen'", "BankError: 'limit reached'"],
    ["预订12已取消", "预订12已过期", "预订12不存在"],
]


def test_messages_that_differ_in_a_value_merge_and_no_others(curator):
    cases = dict(enumerate(SAME_TYPE + DISTINCT_TYPES))
    curator.sweep(
        run(f"{case}-{index}", make_failed_call(message, tool=f"tool_{case}"))
        for case, messages in cases.items()
        for index, message in enumerate(messages)
    )
    types = {row["tool"]: row["n"] for row in curator.query("select tool, count(*) n from error_types group by all")}
    actual = {messages[0]: types[f"tool_{case}"] for case, messages in cases.items()}
    assert actual == {item[0]: 1 for item in SAME_TYPE} | {item[0]: len(item) for item in DISTINCT_TYPES}
    assert curator.query("select distinct name, grouping_reason from failures join error_types using (error_type_id) "
                         "where failures.tool = 'tool_0'") == [
        {"name": "Not enough stock for <*> today",
         "grouping_reason": "only line; one of 3 messages that differ only in a value"}
    ]  # fmt: skip


def test_templates_are_learned_per_scope(curator):
    departments = ["sales", "sales", "support"]
    curator.sweep(
        run(message, make_failed_call(message), department=name)
        for message, name in zip(SAME_TYPE[0], departments, strict=True)
    )
    assert len(curator.query("select * from error_types")) == 3


def test_templates_do_not_depend_on_order():
    signatures = sorted(
        {get_cause(make_failed_call(message)).signature for case in SAME_TYPE + DISTINCT_TYPES for message in case}
    )
    shuffled = random.Random(1).sample(signatures, len(signatures))
    first, second = learn_templates(signatures), learn_templates(shuffled)
    assert dict(zip(signatures, first, strict=True)) == dict(zip(shuffled, second, strict=True))
    assert first != signatures


@pytest.mark.parametrize(
    "outputs",
    [
        ["bash: line 1: fd: command not found", "zsh:1: command not found: bat", "fish: Unknown command: jq"],
        ["cat: a: No such file or directory", "Error: ENOENT: no such file or directory, open 'b'"],
        ["FAILED a.py::test_a - KeyError\n1 failed in 0.1s", "E  OSError: Permission denied\n2 failed, 1 passed in 3s"],
    ],
)
def test_known_cause_has_one_signature_across_programs(outputs):
    assert len({get_cause(shell("./task", output, 1)).signature for output in outputs}) == 1


def test_code_that_an_error_repeats_is_not_part_of_the_signature():
    scripts = {"csv": "import csv", "zlib": "import zlib\nrooms = []\nrooms.sort()\nprint(rooms)"}
    calls = [make_failed_call(f"Error in '{code}': {name} is banned", {"code": code}) for name, code in scripts.items()]
    assert {get_cause(failed_call).signature for failed_call in calls} == {"Error in <*> is banned"}


def test_failed_runs_group_by_their_error_type_and_error(curator):
    fields = [
        {"error_type": "ERR_41"},
        {"error_type": "ERR_41"},
        {"error_type": "ERR_42"},
        {"error_type": "RateLimitError", "error": "retry in 3s"},
        {"error_type": "RateLimitError", "error": "retry in 40s"},
        {"error": "Ticket 81 is closed"},
        {},
    ]
    echoing_run = run("echoing", call("book_room", {"wing": "attic"}), outcome="failure", error="Wing attic is shut")
    curator.sweep([echoing_run, *(run(number, outcome="failure", **item) for number, item in enumerate(fields))])
    rows = curator.query("select tool, commonest_cause, failure_count, is_transient from error_types order by 2")
    assert [tuple(row.values()) for row in rows] == [
        (None, "ERR_41", 2, False),
        (None, "ERR_42", 1, False),
        (None, "RateLimitError: retry in <n>", 2, True),
        (None, "Ticket <n> is closed", 1, False),
        (None, "Wing <wing> is shut", 1, False),
    ]


def test_grouping_rules_come_before_the_built_in_ones(curator):
    curator.configure('[[tailoring.grouping]]\nname = "ledger is down"\npattern = "(?i)ledger"\ntool = "pay_*"\n')
    messages = ["Ledger timed out", "Closed\nsee the ledger's status page"]
    curator.sweep(run(m + tool, make_failed_call(m, tool=tool)) for m in messages for tool in ("pay_bill", "book_room"))
    rows = curator.query("select tool, name, failure_count from error_types order by all")
    assert [tuple(row.values()) for row in rows] == [
        ("book_room", "Closed", 1),
        ("book_room", "Ledger timed out", 1),
        ("pay_bill", "ledger is down", 2),
    ]


def test_a_call_that_a_fork_repeats_is_one_failure(curator):
    tool_use = {"type": "tool_use", "id": "toolu_0123456789abcdefghij", "name": "Read", "input": {}}
    tool_result = {
        "type": "tool_result",
        "tool_use_id": tool_use["id"],
        "content": "File does not exist.",
        "is_error": True,
    }
    for session, day in (("first", 2), ("fork", 3)):
        fields = {"sessionId": session, "parentUuid": None, "timestamp": f"2026-03-0{day}T09:00:00Z"}
        lines = [
            {**fields, "type": role, "uuid": session + role, "message": {"role": role, "content": [block]}}
            for role, block in (("assistant", tool_use), ("user", tool_result))
        ]
        write_log(curator.logs / f"{session}.jsonl", lines)
    curator("sweep", curator.logs)
    assert curator.query("select run_id, call_index from failures") == [{"run_id": "first", "call_index": 0}]
    assert curator.query("select failure_count from error_types") == [{"failure_count": 1}]
    assert curator.query("from patterns") == []
