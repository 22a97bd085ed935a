"""Failure detection and cause lines."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.distill.cause_helpers import get_cause, make_failed_call
from tests.logs import call, shell, user

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\n    go()\n{}'
FAILED_GO_TEST = "--- FAIL: TestSum (0.00s)\n    sum_test.go:9: got 3\nFAIL\nFAIL\tshop/cart\t0.01s"


@pytest.mark.parametrize(
    "event",
    [
        make_failed_call("The user doesn't want to proceed with this tool use.", tool="Edit"),
        make_failed_call("<tool_use_error>Sibling tool call errored</tool_use_error>", tool="Read"),
        make_failed_call("let's rename it first", {"command": "git commit"}, tool="Bash"),
        make_failed_call("keep the old heading", tool="Edit"),
        make_failed_call("No matches found", tool="Grep"),
        shell("npm run dev", "ready\n[Request interrupted by user for tool use]", 137),
        shell("sleep 99", "^C", 130),
        shell("rg -n 'not found' src", "", 1),
        shell("git diff --exit-code", "-    raise OSError('Permission denied')", 1),
        shell("go test ./... | grep FAIL", "", 1),
        call("exec_command", {"cmd": "rg total"}, "Wall time: 0.1 seconds\nProcess exited with code 1\nOutput:\n"),
        call("Read", {"file_path": "ci.log"}, "Error: connection refused\nretrying"),
        call("Read", {"file_path": "ci.log"}, TRACEBACK.format("KeyError: 1"), is_error=False),
        call("WebFetch", {"url": "https://example.org"}, "Error 404 explained: why pages go missing"),
        shell("cat ci.log | tail", FAILED_GO_TEST),
        shell("cd app && docker logs web", TRACEBACK.format("KeyError: 1")),
        shell("grep -r found docs | head", "docs/a.md:bash: jq: command not found"),
        shell("pytest | tail", "tests/test_errors.py ...\n3 passed, 1 xfailed in 0.1s"),
        call("get_job", {}, '{"job_id": "j-1", "status": "failed", "error": "disk full"}'),
        call("list_rooms", {}, '{"error": null, "data": []}'),
        call("list_rooms", {}, '{"errors": [], "status": 200}'),
        call("get_article", {}, "Error handling is the subject of this article."),
    ],
)
def test_no_failure(event):
    assert get_cause(event) is None


@pytest.mark.parametrize(
    ("event", "line"),
    [
        (call("book_room", {}, "Error: the room is taken"), "Error: the room is taken"),
        (call("book_room", {}, "Room not found."), "Room not found."),
        (call("book_room", {}, '[{"type": "text", "text": "Error: too soon"}]'), "Error: too soon"),
        (call("book_room", {}, "Fehler: Raum belegt", is_error=False), "Fehler: Raum belegt"),
        (call("book_room", {}, '{"success": false, "message": "Room is taken"}'), "Room is taken"),
        (call("book_room", {}, "{'error': 'Room is taken'}"), "Room is taken"),
        (call("book_room", {}, '{"error": {"code": "taken", "message": "No"}, "request_id": "x"}'), "[taken] No"),
        (call("book_room", {}, '{"status": 409, "detail": "Room is taken"}'), "status 409 Room is taken"),
        (shell("go test ./... 2>&1 | tail", FAILED_GO_TEST), "go test: tests failed"),
        (shell("go test ./... > out.log; tail out.log", FAILED_GO_TEST), "go test: tests failed"),
        (call("bash", {"command": "jq ."}, "bash: jq: command not found"), "jq: command not found"),
        (call("bash", {"command": "./go"}, '{"stdout": "", "stderr": "bad flag", "returncode": 2}'), "bad flag"),
        (
            call("run_shell_command", {"command": "./go"}, "Command: ./go\nDirectory: (root)\nOutput: cannot start\n"
                 "Error: (none)\nExit Code: 2\nSignal: (none)"),
            "cannot start",
        ),
    ],
)  # fmt: skip
def test_unflagged_failure_is_detected(event, line):
    assert get_cause(event).line == line


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("step 1\nerror: licence lapsed\nmake: *** [Makefile:2: all] Error 1", "error: licence lapsed"),
        ("warning: x: No such file or directory\nerror: licence lapsed", "error: licence lapsed"),
        ("ok\n" * 9000 + TRACEBACK.format("ValueError: bad size\n") + "ok\n" * 9000, "ValueError: bad size"),
        (
            TRACEBACK.format("OSError: No such file or directory\n\n") + TRACEBACK.format("shop.Closed: no"),
            "Closed: no",
        ),
        ("web:build: \x1b[31merror\x1b[0m: licence lapsed\r\n", "error: licence lapsed"),
        ("Error: cannot start\n\nCaused by:\n    licence lapsed", "Error: cannot start: licence lapsed"),
        ("loading\nvault: key ring is sealed", "vault: key ring is sealed"),
        ("Ines Marlow, 14 Elm Road\nOtto Brandt, 2 Mill Lane", "Exit code 3"),
        ("zsh:1: command not found: fd\nzsh:2: command not found: bat", "command not found: fd"),
    ],
    ids=range(9),
)
def test_the_cause_line_of_a_log(output, line):
    assert get_cause(shell("./task", output, 3)).line == line


@pytest.mark.parametrize(
    ("message", "arguments", "line"),
    [
        ("Guest ines not registered", {"guest": "Ines"}, "Guest <guest> not registered"),
        ("Guest  not registered", {"guest": ""}, "Guest <guest> not registered"),
        ("No bed in attic", {"stay": {"rooms": [{"name": "attic"}]}}, "No bed in <name>"),
        ("Unknown wing: Old Mill", {"beds": {"Old Mill": 2}}, "Unknown wing: <beds>"),
        ("'1 May' does not match '%Y-%m-%d'", {"day": "1 May"}, "'<day>' does not match '%Y-%m-%d'"),
        ("'nights' must be at most 30", {"nights": 45}, "'nights' must be at most 30"),
        ("Cannot go from 'held' to paid", {"status": "paid"}, "Cannot go from 'held' to paid"),
        ("room not found", {"kind": "room"}, "room not found"),
        ("HTTP 404 for room 404", {"number": 404}, "HTTP 404 for room <number>"),
        ("Booking BK-20931 owes $120.50 since 2026-03-02", {}, "Booking <id> owes <n> since <date>"),
        ("No guest has the key gst_QwErTyUiOpAsDf", {}, "No guest has the key <id>"),
        ("Call find_roomByNumber first", {}, "Call find_roomByNumber first"),
        ("Room is held by Otto Brandt", {}, "Room is held by <value>"),
        ("Error: 88231 is taken", {}, "Error: <n> is taken"),
        ("Bad note: ring ines on a@example.com", {"note": "ring ines on a@example.com"}, "Bad note: <note>"),
        ("Bad note: dear ines\nsorry", {"note": "dear ines\nsorry"}, "Bad note: <note>"),
        ("Postal code 94107 is not served", {}, "Postal code <n> is not served"),
        ("Bad filter near 'city = Ulm'", {"filter": "x and city = Ulm"}, "Bad filter near '<value>'"),
    ],
)
def test_values_are_masked_and_formats_and_codes_are_kept(message, arguments, line):
    assert get_cause(make_failed_call(message, arguments)).line == line


def test_values_from_the_user_and_from_earlier_results_are_masked():
    lookup = call("get_stay", {}, json.dumps({"holder": "otto_brandt", "ref": "QWERTZ", "status": "ON_HOLD"}))
    actual = get_cause(
        user("I am Ines"), lookup, make_failed_call("Stay QWERTZ of otto_brandt is ON_HOLD, not for Ines")
    )
    assert actual.line == "Stay <value> of <value> is ON_HOLD, not for <value>"


@pytest.mark.parametrize("name", ["Ines Brandt", "Ines O'Hara", "Ines McBride-Otto"])
def test_name_is_masked_at_any_position(name):
    lookup = call("get_stay", {}, json.dumps({"holder": name}))
    actual = get_cause(lookup, make_failed_call(f"Too late: {name} has left, and the room of {name} is taken"))
    assert actual.line == "Too late: <value> has left, and the room of <value> is taken"


@pytest.mark.parametrize(
    ("event", "subject"),
    [
        (make_failed_call("File does not exist.", {"file_path": "/srv/shop/src/app.py"}, "Read"), "src/app.py"),
        (make_failed_call("File does not exist.", {"file_path": "/srv/payroll/ines.csv"}, "Read"), None),
        (shell("cat ../payroll.csv", "cat: ../payroll.csv: No such file or directory", 1), None),
        (shell("cat out/8812731.pdf", "cat: out/8812731.pdf: No such file or directory", 1), None),
        (make_failed_call("[Errno 2] No such file or directory: 'contract.pdf'"), None),
    ],
)
def test_a_file_is_a_subject_only_inside_the_repository(event, subject):
    actual = get_cause(event, cwd="/srv/shop")
    assert (actual.family, actual.subject) == ("missing-file", subject)


def test_flags_follow_the_family():
    routine, transient = (
        get_cause(shell("go test", FAILED_GO_TEST, 1)),
        get_cause(make_failed_call("Upstream timed out")),
    )
    assert (routine.is_routine, routine.is_transient, routine.program) == (True, False, "go")
    assert (transient.is_routine, transient.is_transient) == (False, True)
    assert not get_cause(make_failed_call(TRACEBACK.format("ValueError: the room is taken"))).is_routine


@pytest.mark.parametrize("message", ["Refund requires approval", "User has cancelled the booking", "No files found."])
def test_business_messages_do_not_match_harness_entries(message):
    assert get_cause(make_failed_call(message)).family in (None, "no-results")


FRAGMENTS = [
    "Error: ",
    "\n",
    "'",
    '"',
    "{",
    "}",
    "[",
    "<",
    ">",
    ": ",
    "\x00",
    "\x1b[",
    "\ud83d",
    "İ",
    "404",
    "/a/b",
    " ",
]
FRAGMENTS += [TRACEBACK, "not found", '{"error":', "{'a':", "Exit code 1\n", "No such file or directory", "{subject}"]
TEXTS = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=4), max_size=12).map("".join)


@settings(max_examples=300)
@given(st.sampled_from(["Bash", "Read", "Edit", "book_room"]), TEXTS, TEXTS, st.sampled_from([True, False, None]))
def test_any_output_gives_no_cause_or_one_that_can_be_stored(tool, argument, output, is_error):
    actual = get_cause(call(tool, {"command": argument}, output, is_error=is_error))
    if actual:
        assert 0 < len(actual.line) < 400
        assert "\n" not in actual.line
        assert actual.signature.encode()


@pytest.mark.parametrize("fragment", ["a", "'a ", "a.", "/a", "1,", "[", "{", " ", "a_", "\n", "<*> ", "A-", "\n  a"])
def test_a_huge_output_gives_a_short_cause(fragment):
    for tool in ("Bash", "book_room"):
        assert len(get_cause(make_failed_call("Error: " + fragment * 300_000, {"command": "./go"}, tool)).line) < 400


@pytest.mark.parametrize(
    "ending",
    ["npm error command failed\nnpm error command sh -c tsc", " ELIFECYCLE  Command failed.", "make: *** [a] Error 2"],
)
def test_runner_summary_shows_a_failure_hidden_by_a_pipe(ending):
    assert get_cause(shell("npm run check 2>&1 | tail -3", ending))
    assert not get_cause(shell("cat build.log | tail -3", ending))


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ('Error: {"issue": [{"severity": "error", "diagnostics": "No such slot"}]}', "No such slot"),
        ('Error: {"errorMessages": [], "errors": {"desk": "Desk is required"}}', "desk: Desk is required"),
        ('[{"message": "' + "Bad field. " * 30 + '", "errorCode": "INVALID_FIELD"}]', "[INVALID_FIELD] Bad field"),
        ("driver.errors.NotAllowed: the ledger is closed", "the ledger is closed"),
    ],
)
def test_the_message_of_an_api_is_found_in_its_own_layout(output, line):
    assert line in get_cause(call("post_entry", {}, output)).line


def test_record_in_an_error_body_is_not_its_message():
    for record in ({"data": {"note": "guest cannot walk far"}}, {"issue": {"title": "A leak"}}):
        body = json.dumps({"success": False, **record, "why": "the room is locked"})
        assert get_cause(call("book_room", {}, body, is_error=True)).line == "the room is locked"
    assert not get_cause(
        call("get_printer", {}, '{"status": "error", "device": "a", "issue": "paper jam"}', is_error=False)
    )


def test_a_failure_with_no_message_keeps_none_of_its_record():
    body = {"success": False, "data": {"guest": "zeb_ulon", "note": "cannot walk far", "tags": ["gold"]}}
    line = get_cause(call("book_room", {}, json.dumps(body), is_error=True)).line
    assert line == '{"success": false, "data": {"guest": "<value>", "note": "<value>", "tags": ["<value>"]}}'


@pytest.mark.parametrize(
    ("message", "choices"),
    [
        ("Bad lane. Please choose from: {}.", "'Inbox', 'In Review', 'Done'"),
        ("Bad period. Valid values: {}", "1h, 24h, 30d"),
        ("Lane must be one of {} but got review", "Ready For Review, P1"),
    ],
)
def test_listed_choices_are_kept(message, choices):
    lookup = call("list_lanes", {}, choices)
    assert choices in get_cause(lookup, make_failed_call(message.format(choices), {"lane": "review"})).line


@pytest.mark.parametrize("tool", ["Bash", "book_room"])
@pytest.mark.parametrize("error", ['Unknown JSON field: "x"', "Error: no such field"])
def test_choices_on_following_lines_are_appended(tool, error):
    event = make_failed_call(f"{error}\nAvailable fields:\n  author\n  body", {"command": "./list"}, tool)
    assert get_cause(event).line.endswith("Available fields: author, body")


@pytest.mark.parametrize("records", ["users: Ines Brandt, Otto Lang", "cards: card_88123, card_77123"])
def test_listed_records_are_masked(records):
    line = get_cause(make_failed_call(f"No match. Available {records}")).line
    assert "Ines" not in line and "Otto" not in line and "123" not in line


@pytest.mark.parametrize(
    "name",
    ["Małgorzata Śliwa", "Ольга Смирнова", "Nguyễn Văn An", "Brandt, Ines", "INES BRANDT", "Ines van Dam", "王芳"],
)
def test_names_are_masked_in_any_script_and_in_shell_output(name):
    message = f"ValueError: the room of {name} is taken"
    for event in (make_failed_call(message), shell("python book.py", TRACEBACK.format(message), 1)):
        assert get_cause(user(f"Book for {name}"), event).line == "ValueError: the room of <value> is taken"


def test_introduced_name_is_masked_in_a_script_without_case():
    assert get_cause(user("我叫王芳。"), make_failed_call("错误：王芳的房间已满")).line == "错误：<value>的房间已满"


@pytest.mark.parametrize("warning", ["/home/a/.bashrc: line 9: rbenv: command not found", "sh: 1: motd: not found"])
def test_warning_that_every_command_prints_is_not_a_cause(warning):
    earlier = [shell("git status", f"{warning}\nclean"), shell("ls", f"{warning}\na.py")]
    assert get_cause(*earlier, shell("make | tail", f"{warning}\nbuilt")) is None
    assert get_cause(*earlier, shell("make", f"{warning}\nerror: no licence", 2)).line == "error: no licence"


def test_check_for_an_expected_absence_is_not_a_failure():
    check = shell("ls run/app.pid", "ls: run/app.pid: No such file or directory", 1)
    assert get_cause(shell("rm run/app.pid"), check) is None
    assert get_cause(shell("./up", "cannot create run/app.pid: File exists", 1), check) is None
    assert get_cause(shell("rm run/other.pid"), check).subject == "run/app.pid"


def test_error_quoted_by_a_printed_rule_is_not_a_cause():
    rule = "- Use `rg`; the shell reports `bash: ack: command not found`."
    assert get_cause(shell("uv run curator query 'from failures' | head", "cause\nack: command not found")) is None
    assert get_cause(shell("cat AGENTS.md | head", "bash: ack: command not found")) is None
    assert get_cause(shell("cat AGENTS.md && ./up", f"{rule}\nerror: no licence", 1)).line == "error: no licence"


def test_error_of_a_program_that_reads_a_search_is_a_failure():
    assert get_cause(shell("grep a b.txt | python sum.py", TRACEBACK.format("KeyError: 1"), 1)).culprit == 1


@pytest.mark.parametrize(
    ("script", "output", "expected"),
    [
        ("ls && npm ci && npm test", "PreToolUse:Bash hook error: [a.sh]: No npm", ("tool-not-permitted", "npm ci", 1)),
        ("make && rm a.txt", "Hook PreToolUse:Bash denied this tool", ("tool-not-permitted", "rm", 1)),
        ("cd a && git add b && git commit", "fatal: .git/x: Operation not permitted", ("sandbox-denied", "git add", 1)),
        ("git add a && git commit && git push", "x......Failed\n- hook id: typos", ("lint-rule", "typos", 1)),
        ("git add a && git commit", "No changelog\nhusky - pre-commit script failed (code 1)", ("lint-rule", None, 1)),
        (
            "make && grep -r a --include=*.py",
            "zsh:1: no matches found: --include=*.py",
            ("shell-syntax", "--include=*.py", 1),
        ),
    ],
)
def test_denial_hook_and_glob_have_a_subject_and_a_culprit(script, output, expected):
    cause = get_cause(shell("make", "built"), shell(script, output, 1))
    assert (cause.family, cause.subject, cause.culprit) == expected


@pytest.mark.parametrize(
    ("tool", "message"),
    [
        ("Edit", "File has not been read yet. Read it first before writing to it."),
        ("Edit", "String to replace not found in file."),
        ("Read", "The parameter `limit` type is expected as `number` but provided as `string`"),
        ("ExitWorktree", "Cannot leave: confirm with the user first."),
    ],
)
def test_self_explaining_harness_errors_share_a_family(tool, message):
    assert get_cause(make_failed_call(message, tool=tool)).family == "harness-precondition"


@pytest.mark.parametrize(
    ("output", "exit_code", "expected"),
    [
        ("bash: ligne 1: fd : commande introuvable", 1, ("missing-program", "fd")),
        ("bash: rad 1: fd: kommandot finns inte", 127, ("missing-program", "fd")),
        ("ls: Zugriff auf 'a.txt' nicht möglich: Datei oder Verzeichnis nicht gefunden", 2, ("missing-file", "a.txt")),
        ("cat: a.txt: 没有那个文件或目录", 1, ("missing-file", "a.txt")),
        ("bash: строка 1: ./up.sh: Отказано в доступе", 126, ("permission-denied", "up.sh")),
    ],
)
def test_localised_shell_errors_get_their_family_and_subject(output, exit_code, expected):
    cause = get_cause(shell("./task", output, exit_code))
    assert (cause.family, cause.subject) == expected
