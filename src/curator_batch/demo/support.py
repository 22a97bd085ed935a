"""Synthetic runs of a helpdesk agent that refunds invoices, books callbacks and resends receipts."""

from random import Random

from curator_batch.demo.events import Json, build_assistant_turn, build_call, build_user_turn

OUTAGE_DAY = 17


def build_run(random: Random, day: int) -> Json:
    customer, invoice = f"cus_{random.randrange(10**5, 10**6)}", f"inv_{random.randrange(10**5, 10**6)}"
    email = f"customer{random.randrange(1000)}@example.com"
    lookup = build_call("find_customer", {"email": email}, {"customer_id": customer, "invoice_ids": [invoice]})
    if day == OUTAGE_DAY:
        unavailable = build_call("find_customer", {"email": email}, "Error: 503 Service Unavailable")
        return {
            "agent": "helpdesk",
            "outcome": "failure",
            "events": [build_user_turn(f"Help with my account, {email}"), unavailable, unavailable],
        }
    build_task = random.choice((_build_refund, _build_refund, _build_callback, _build_receipt))
    request, steps = build_task(random, customer, invoice)
    events = [build_user_turn(f"{request} My address is {email}."), lookup, *steps]
    outcome = "failure" if steps[-1].get("is_error") else "success"
    if random.random() < 0.04:
        events.append({"type": "memory", "text": "Annual plans are refunded pro rata, from the next full month."})
    return {"agent": "helpdesk", "outcome": outcome, "events": events}


def _build_refund(random: Random, customer: str, invoice: str) -> tuple[str, list[Json]]:
    status, cents = random.choices(("paid", "open", "void"), (8, 2, 1))[0], random.randrange(900, 90000)
    result = {"refund_id": f"re_{cents}"} if status == "paid" else f"Error: invoice {invoice} cannot be refunded"
    return random.choice(("I was charged twice and want a refund.", "Please refund my last invoice.")), [
        build_call(
            "get_invoice", {"invoice_id": invoice}, {"invoice_id": invoice, "status": status, "total_cents": cents}
        ),
        build_assistant_turn("I can refund that invoice in full. Shall I go ahead?"),
        build_user_turn("Yes, please."),
        build_call("issue_refund", {"invoice_id": invoice, "amount_cents": cents}, result),
    ]


def _build_callback(random: Random, customer: str, invoice: str) -> tuple[str, list[Json]]:
    day, hour, slot = random.randrange(10, 28), random.randrange(10, 17), f"slot_{random.randrange(1000, 9999)}"
    steps = []
    if random.random() < 0.4:
        steps.append(build_call("list_free_slots", {"day": f"12/{day}/2026"}, "Error: could not parse day"))
    steps.append(build_call("list_free_slots", {"day": f"2026-12-{day}"}, [{"slot_id": slot, "hour": hour}]))
    steps.append(build_call("book_callback", {"customer_id": customer, "slot_id": slot}, {"booked": True}))
    return random.choice(("Can I get a callback next week?", "I would like a callback about my plan.")), steps


def _build_receipt(random: Random, customer: str, invoice: str) -> tuple[str, list[Json]]:
    steps = []
    if random.random() < 0.3:
        steps.append(build_call("send_receipts", {"invoice_ids": invoice}, "Error: invalid value for invoice_ids"))
    steps.append(build_call("send_receipts", {"invoice_ids": [invoice]}, {"sent": 1}))
    return random.choice(("I need the receipt again.", "Could you resend my receipt?")), steps
