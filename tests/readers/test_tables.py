import io
from datetime import UTC, datetime
from decimal import Decimal

import pyarrow
import pyarrow.parquet
import pytest


def test_spreadsheet_export_is_read(read_logs):
    text = 'March;;;\n\nRun ID;Outcome;Input Tokens (all);Error\n7;OK;5.200;NULL\n;;;\n8;failed;"1 200";"no;\nway"\n'
    parsed = read_logs({"runs.csv": text})
    assert [(run.run_id, run.outcome, run.input_tokens, run.error, run.source_line) for run in parsed.runs] == [
        ("7", "success", 5200, None, 4),
        ("8", "failure", 1200, "no;\nway", 6),
    ]
    assert not parsed.rejects


def test_columns_can_be_mapped(read_logs):
    text = "Ticket,Team,Action,Reply,Broke\nT1,sales,find,none here,yes\nT1,,find,found,no\n"
    fields = {"run_id": "ticket", "department": "Team", "tool": "Action", "output": "Reply", "is_error": "Broke"}
    assert read_logs({"calls.csv": text}).reader.skipped_reason
    parsed = read_logs({"calls.csv": text}, fields=fields)
    assert parsed.run.department == "sales"
    assert [(call.output, call.is_error, call.line) for call in parsed.calls] == [
        ("none here", True, 2),
        ("found", False, 3),
    ]


def test_rows_from_several_files_are_merged_in_order(read_logs):
    header = "run_id,step,tool,status,error,outcome\n"
    parsed = read_logs(
        {"a.csv": header + "r,3,c,ok,,failed\nr,2,b,error,locked,\n", "b.csv": header + "r,1,a,,,\nr,3,c,ok,,failed\n"}
    )
    assert [(call.name, call.is_error, call.output) for call in parsed.calls] == [
        ("a", None, ""),
        ("b", True, "locked"),
        ("c", False, ""),
    ]
    assert (parsed.run.outcome, parsed.run.error) == ("failure", None)


def test_repeated_calls_are_kept_and_scopes_are_separate(read_logs):
    parsed = read_logs({"calls.csv": "run_id,department,tool\n1,sales,a\n1,sales,a\n1,legal,a\n"})
    assert [(run.department, len(run.events)) for run in parsed.runs] == [("sales", 2), ("legal", 1)]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"2,ok,x,y\n", "4 cells"),
        (b'2,"ok\n3,ok,x\n', "quote"),
        (b"2,o", "2 cells"),
        (b"Total,,\n", "totals"),
        (b"2,ok,S\xfcd\n", "`encoding`"),
    ],
)
def test_invalid_row_is_rejected_with_reason(read_logs, row, cause):
    parsed = read_logs({"runs.csv": b"run_id,outcome,department\n1,ok,x\n" + row})
    assert (len(parsed.runs), parsed.rejects[0].source_line) == (1, 3)
    assert cause in parsed.reason


def test_encoding_setting_decodes_cp1252(read_logs):
    assert read_logs({"runs.csv": b"run_id,department\n1,S\xfcd\n"}, encoding="cp1252").run.department == "Süd"


def test_sequential_ids_in_different_files_are_distinct_runs(read_logs):
    parsed = read_logs({"a.csv": "id,outcome,workflow\n1,ok,pay\n", "b.csv": "id,outcome,workflow\n1,ok,ship\n"})
    assert len({run.run_id for run in parsed.runs}) == 2


def test_parquet_types_are_converted(read_logs):
    noon = datetime(2026, 3, 25, 12, tzinfo=UTC)
    columns = {
        "run_id": [7.0],
        "started_at": pyarrow.array([noon], pyarrow.timestamp("ns", "Asia/Tokyo")),
        "input_tokens": [Decimal(12)],
        "output_tokens": [float("nan")],
        "events": [[{"type": "user", "text": "Hi", "name": None}, {"type": "tool", "text": None, "name": "find"}]],
    }
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.table(columns), file)
    parsed = read_logs({"runs.parquet": file.getvalue()})
    assert (parsed.run.run_id, parsed.run.started_at, parsed.run.input_tokens, parsed.run.output_tokens) == (
        "7",
        noon,
        12,
        None,
    )
    assert (parsed.turns, parsed.calls[0].name) == (["Hi"], "find")
    assert "corrupt" in read_logs({"runs.parquet": file.getvalue()[:-9]}).reason


def test_exponents_and_combining_accents_are_normalized(read_logs):
    parsed = read_logs({"runs.csv": "run_id,department,input_tokens\n1,Su\u0308d,5.2E+03\n"}).run
    assert (parsed.department, parsed.input_tokens) == ("Süd", 5200)


@pytest.mark.parametrize(
    "text",
    ["conversation_id,role,content\nc,user,Hi\n", 'id,messages\nc,"[{""role"": ""user"", ""content"": ""Hi""}]"\n'],
)
def test_chat_messages_in_a_column_are_read(read_logs, text):
    parsed = read_logs({"chats.csv": text})
    assert (parsed.run.run_id, parsed.turns) == ("c", ["Hi"])
