import json
import shutil

from curator_batch.publish.occurrences import diff_words
from tests.logs import call, mistaken_run, run, shell, user


def read_evidence(curator, *options):
    [card] = curator.pending()
    return json.loads(curator("review", "evidence", card["proposal_id"], "--format", "json", *options).stdout)


def build_session(index):
    failed = shell("gh pr diff 7 --stat", "unknown flag: --stat", exit_code=1)
    worked = shell("gh pr diff 7 --name-only", "successful result")
    return run(index, user("Review the change for ann@example.com"), failed, shell("ls"), worked, project="shop")


def test_an_occurrence_shows_the_request_the_failure_and_the_difference_to_what_worked(curator):
    curator.sweep(map(build_session, range(3)))
    occurrences = read_evidence(curator)
    assert sorted(occurrence["run_id"] for occurrence in occurrences) == ["0", "1", "2"]
    first = occurrences[0]
    assert (first["request"], first["call"]["error"]) == ("Review the change for <email>", "unknown flag: --stat")
    assert [following["text"] for following in first["following"]] == ["ls"]
    assert first["recovery"]["text"] == "gh pr diff 7 --name-only"
    assert "successful result" not in json.dumps(occurrences)
    printed = curator("review", "evidence", curator.pending()[0]["proposal_id"], "--limit", 1).stdout
    assert "For: 3 runs, of which the newest 1" in printed
    assert "gh pr diff 7 [---stat-]{+--name-only+}" in printed


def test_evidence_lists_counterexamples_but_no_user_messages_or_argument_values(curator):
    failed = call("book_slot", {"day": "2026-03-02"}, "Error: day has an invalid format", is_error=True)
    curator.sweep([run("exception", failed, day="2026-03-01"), *map(mistaken_run, range(12))])
    occurrences = read_evidence(curator)
    assert [item["run_id"] for item in occurrences if item["is_counterexample"]] == ["exception"]
    assert {item["request"] for item in occurrences} == {None}
    assert occurrences[0]["call"]["text"] == 'book_slot(day="99/99/9999")'
    assert curator.pending()[0]["counterexample_count"] == 1


def test_without_its_log_an_occurrence_shows_the_stored_error(curator):
    curator.sweep(map(mistaken_run, range(3)))
    shutil.rmtree(curator.logs)
    first = read_evidence(curator)[0]
    assert ("gone" in first["note"], first["call"]["error"]) == (True, "Error: day has an invalid format")


def test_a_procedure_shows_the_steps_of_each_episode(curator):
    def build_refund(index):
        return run(
            index,
            user("Please refund my order"),
            call("find_order", {"email": f"u{index}@example.com"}, json.dumps({"order_id": f"W{index}000"})),
            call("get_payment", {"order_id": f"W{index}000"}, json.dumps({"payment_id": f"P{index}111"})),
            *([call("get_weather")] if index == 0 else []),
            call("refund_payment", {"payment_id": f"P{index}111"}),
            outcome="success",
        )

    curator.sweep(map(build_refund, range(5)))
    episodes = {tuple(step["tool"] for step in (item["call"], *item["following"])) for item in read_evidence(curator)}
    assert episodes == {("find_order", "get_payment", "refund_payment")}


def test_a_search_for_an_error_type_finds_a_card_that_does_not_quote_it(curator):
    curator.sweep(map(mistaken_run, range(3)))
    [card], [error_type] = curator.pending(), curator.query("select name from error_types")
    curator("review", "edit", card["proposal_id"], "--title", "Dates", "--body", "Write the year first.")
    for search, expected in ((error_type["name"], [card["proposal_id"]]), ("invalid room", [])):
        listed = json.loads(curator("review", "list", "--search", search, "--format", "json").stdout)
        assert [row["proposal_id"] for row in listed] == expected


def test_a_word_diff_reproduces_both_texts():
    old, new = "cd web && npm test -- --watch", "pnpm --filter web test"
    segments = diff_words(old, new)
    assert "".join(segment.text for segment in segments if segment.change != "added") == old
    assert "".join(segment.text for segment in segments if segment.change != "removed") == new
