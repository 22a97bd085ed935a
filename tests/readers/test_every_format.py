import gzip
import json
import random
from compression import zstd

import pytest
from msgspec import json as msgspec_json

from curator_batch.readers.io import limits
from curator_batch.readers.reading import UNEXPECTED_SHAPE
from tests.logs import mistaken_run
from tests.readers import writers
from tests.readers.writers import WRITERS, save_files, to_bytes

RUNS = [mistaken_run(f"visit-{number}", day=f"2026-03-0{number}") for number in (2, 3, 4)]
TABLES = (writers.write_langfuse_csv, writers.write_calls_csv, writers.write_runs_tsv, writers.write_calls_parquet)
UNEXPECTED_VALUES = (
    None,
    True,
    -1,
    0,
    1.5,
    10**30,
    1e300,
    "",
    " ",
    "x",
    "{",
    "\ud83d",
    "\0",
    [],
    [None],
    [[]],
    {},
    {"a": {}},
)


def parametrize_writers(formats):
    return pytest.mark.parametrize("writer", formats, ids=lambda writer: writer.__name__)


def parse_records(name, text):
    return [json.loads(line) for line in text.splitlines()] if name.endswith(".jsonl") else [json.loads(text)]


def test_three_failing_runs_give_the_same_proposal_in_every_format(curator):
    sources = (
        f'[[sources]]\nname = "{w.__name__}"\npath = "../{w.__name__}"\ncompany = "acme"\ndepartment = "{w.__name__}"\n'
        for w in WRITERS
    )
    curator.configure("".join(sources))
    for writer in WRITERS:
        runs = [run | {"run_id": f"{writer.__name__}-{run['run_id']}", "department": writer.__name__} for run in RUNS]
        save_files(curator.folder / writer.__name__, writer(runs))
    curator("sweep")
    proposals = curator.pending()
    assert [proposal["department"] for proposal in proposals] == sorted(writer.__name__ for writer in WRITERS)
    assert (
        len({(proposal["kind"], proposal["title"], proposal["body"], proposal["support"]) for proposal in proposals})
        == 1
    )
    assert curator.query("select * from rejects") == []


@parametrize_writers(WRITERS)
def test_compression_encoding_and_line_endings_do_not_change_the_result(read_logs, writer):
    files = {name: to_bytes(content) for name, content in writer(RUNS).items()}
    transforms = [gzip.compress, zstd.compress, lambda data: zstd.compress(data[:9]) + zstd.compress(data[9:])]
    if writer is not writers.write_calls_parquet:
        transforms += [
            lambda data: b"\xef\xbb\xbf" + data,
            lambda data: data.replace(b"\n", b"\r\n"),
            lambda data: b"\n" + data.replace(b"\n", b"\n\n"),
            lambda data: data.rstrip(),
            lambda data: data.decode().encode("utf-16"),
        ]
    clean = read_logs(files)
    assert (len(clean.runs), clean.turns_and_calls) == (3, read_logs(writers.write_native(RUNS)).turns_and_calls)
    for transform in transforms:
        parsed = read_logs({name: transform(data) for name, data in files.items()})
        assert (parsed.rejects, parsed.turns_and_calls) == ([], clean.turns_and_calls)
        assert [run.run_id for run in parsed.runs] == [run.run_id for run in clean.runs]


@parametrize_writers([writer for writer in WRITERS if writer not in TABLES])
def test_arrays_and_indented_json_give_the_same_runs(read_logs, writer):
    files = {name: parse_records(name, text) for name, text in writer(RUNS).items()}
    for transform in (
        json.dumps,
        lambda records: json.dumps(records, indent=2),
        lambda records: "\n".join(json.dumps(record, indent=1, sort_keys=True) for record in records),
    ):
        parsed = read_logs({name: transform(records) for name, records in files.items()})
        assert (parsed.rejects, len(parsed.runs), parsed.turns_and_calls) == (
            [],
            3,
            read_logs(writer(RUNS)).turns_and_calls,
        )


@parametrize_writers([writer for writer in WRITERS if writer not in TABLES])
def test_lone_surrogate_is_replaced(read_logs, writer):
    parsed = read_logs({name: text.replace("Book a visit", "Book \\ud83d") for name, text in writer(RUNS).items()})
    assert parsed.turns == ["Book \ufffd"] * 3


@parametrize_writers(WRITERS)
def test_duplicate_file_adds_no_events(read_logs, writer):
    files = writer(RUNS)
    parsed = read_logs(files | {f"copy/{name}": content for name, content in files.items()})
    runs = {run.run_id: run for run in parsed.runs}
    assert [len(run.events) for run in runs.values()] == [3, 3, 3]
    assert len(parsed.runs) == 3 or not any(run.is_partial for run in parsed.runs)


@parametrize_writers([writer for writer in WRITERS if next(iter(writer(RUNS))).endswith(".jsonl")])
def test_malformed_line_is_rejected_and_other_lines_are_read(read_logs, writer):
    (name, text), *others = writer(RUNS).items()
    file_lines = text.splitlines(keepends=True)
    for index in range(len(file_lines) + 1):
        parsed = read_logs(
            dict(others) | {name: "".join([*file_lines[:index], file_lines[0][:25] + "\n", *file_lines[index:]])}
        )
        assert [reject.source_line for reject in parsed.rejects] == [index + 1]
        assert parsed.turns_and_calls == read_logs(writer(RUNS)).turns_and_calls
    assert "still being written" in read_logs({name: text + file_lines[0][:25]}).reason


def assert_invariants(parsed):
    assert parsed.runs or parsed.rejects or parsed.reader.skipped_reason
    assert not any(reject.reason.startswith(UNEXPECTED_SHAPE) for reject in parsed.rejects)
    for run in parsed.runs:
        msgspec_json.decode(msgspec_json.encode(run), type=type(run))  # every field has its type, all text is valid
        assert run.run_id
        assert all(time.utcoffset().total_seconds() == 0 for time in (run.started_at, run.ended_at) if time)
        counts = [count for item in (run, *run.requests) for count in (item.input_tokens, item.output_tokens)]
        assert all(0 <= count < 2**63 for count in counts if count)
    assert all(abs(call.exit_code or 0) <= 2**31 for call in parsed.calls)


@parametrize_writers(WRITERS)
def test_corrupt_bytes_raise_no_exception(read_logs, writer):
    generator = random.Random(writer.__name__)
    name, content = next(iter(writer(RUNS).items()))
    for _ in range(60):
        data = bytearray(generator.choice([bytes, bytes, gzip.compress, zstd.compress])(to_bytes(content)))
        start = generator.randrange(len(data))
        data[start : start + generator.choice([0, 1, 9, 9999])] = generator.choice(
            [b"", b'"', b"\n", b"\xff", b"\0", b"[{"]
        )
        assert_invariants(read_logs({name: bytes(data)}))


def list_mutation_targets(value):
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from list_mutation_targets(value[key])


def mutate_records(records, generator):
    container, key = generator.choice(list(list_mutation_targets(records))[1:])
    if generator.random() < 0.2:
        del container[key]
    else:
        container[key] = generator.choice(UNEXPECTED_VALUES)


@parametrize_writers([writer for writer in WRITERS if writer not in TABLES])
def test_unexpected_values_raise_no_exception(read_logs, writer):
    generator = random.Random(writer.__name__)
    name, text = next(iter(writer(RUNS).items()))
    for _ in range(120):
        records = parse_records(name, text)
        mutate_records(records, generator)
        assert_invariants(read_logs({name: writers.to_jsonl(records)}))


@parametrize_writers([writers.write_native, writers.write_openai, writers.write_otlp])
def test_each_record_is_read_or_rejected(read_logs, writer):
    generator = random.Random(writer.__name__)
    [(name, text)] = writer(RUNS).items()
    for _ in range(100):
        records = parse_records(name, text)
        mutate_records([records[1]], generator)
        parsed = read_logs({name: writers.to_jsonl(records)})
        is_emptied = writer is writers.write_otlp and "spanId" not in json.dumps(records[1])
        assert {item.source_line for item in parsed.runs + parsed.rejects} | ({2} if is_emptied else set()) == {1, 2, 3}


@parametrize_writers(WRITERS)
def test_truncated_record_is_read_or_rejected(read_logs, writer):
    generator = random.Random(writer.__name__)
    files = {name: to_bytes(content) for name, content in writer(RUNS).items()}
    expected = len(read_logs(files).calls)
    for _ in range(40):
        name = generator.choice(sorted(files))
        file_lines = files[name].splitlines(keepends=True)
        index = generator.randrange(writer in TABLES, len(file_lines))  # a table's first line is its header
        cut = file_lines[index][: generator.randrange(1, max(len(file_lines[index]) - 2, 2))] + b"\n"
        parsed = read_logs(files | {name: b"".join([*file_lines[:index], cut, *file_lines[index + 1 :]])})
        if name.endswith(".jsonl"):
            assert index + 1 in [reject.source_line for reject in parsed.rejects], cut
        elif name.endswith("sv") and not parsed.rejects:  # a short row is padded with empty cells
            delimiter = max((b",", b";", b"\t"), key=file_lines[0].count)
            padded = [
                *file_lines[:index],
                cut[:-1] + delimiter * file_lines[0].count(delimiter) + b"\n",
                *file_lines[index + 1 :],
            ]
            assert parsed.turns_and_calls == read_logs(files | {name: b"".join(padded)}).turns_and_calls, cut
        elif len(parsed.calls) < expected and not parsed.rejects:  # the remainder is too short for format detection
            assert len(cut) < 60 and read_logs({name: cut}).reader.skipped_reason, cut


@parametrize_writers(
    [
        writers.write_native,
        writers.write_openai,
        writers.write_claude_code,
        writers.write_codex,
        writers.write_otlp,
        writers.write_calls_csv,
    ]
)
@pytest.mark.parametrize("depth", [limits.MAX_DEPTH + 50, 100_000])
def test_deep_nesting_is_rejected(read_logs, writer, depth):
    runs = [mistaken_run("deep"), *RUNS]
    runs[0]["events"][1]["input"] = {"deep": 123456789}
    parsed = read_logs(
        {name: text.replace("123456789", "[" * depth + "]" * depth) for name, text in writer(runs).items()}
    )
    assert "nested deeper" in parsed.rejects[0].reason
    assert len(parsed.runs) >= 3


@parametrize_writers(WRITERS)
def test_large_records_are_recognised(read_logs, writer):
    large = mistaken_run("large")
    large["events"][1]["output"] += " and more" * 20_000
    assert read_logs(writer([large])).turns_and_calls == read_logs(writers.write_native([large])).turns_and_calls
