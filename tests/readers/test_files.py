import gzip
import json
import os
import sys
import zipfile
from compression import zstd

import boto3
import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem
from fsspec.utils import infer_storage_options
from moto.server import ThreadedMotoServer

from curator_batch.errors import CuratorError
from curator_batch.readers.io import limits
from curator_batch.readers.io.files import FileSegment, find_files, split_file
from curator_batch.readers.reader import Reader
from curator_batch.readers.reading import RunReader
from curator_batch.readers.tabular.calls import CallTableReader
from curator_batch.readers.tracing.traces import TraceReader
from curator_batch.settings.sources import Source
from tests.logs import call, mistaken_run, run, write_log
from tests.readers import writers
from tests.readers.writers import save_files, to_jsonl

RUNS = [mistaken_run(number) for number in range(3)]
NON_LOG_FILES = {
    "empty.jsonl": "",
    "notes.md": "# Fields\n\n| run_id | outcome |\n|---|---|\nA run_id, an outcome.\n",
    "example.md": '# Example\n\n{"run_id": "r-1"}\n',
    "logs.json": '[{"sessionId": "s", "messageId": 0, "type": "user", "message": "Hi"}]',
    "load.py": "for run_id, outcome, error in rows:\n    print(run_id, outcome)\n",
    "package.json": '{\n  "name": "shop",\n  "files": [{"type": "dir"}]\n}\n',
    "settings.json": '{\n  // a comment\n  "tabs": 2\n}\n',
    "orders.csv": "id,status,date\n1,failed,2026-03-02\n",
    "orders.jsonl": '{"id": 1, "status": "failed"}\n',
    "server.log": "[INFO] started\n[INFO] stopped\n",
    "logo.png": b"\x89PNG\r\n\x1a\n\0\0",
}


def build_source(path):
    return Source(name="logs", path=str(path))


def list_file_names(path):
    return [os.path.basename(file.path) for file in find_files(build_source(path))]


def test_directories_globs_symlinks_and_pipes_are_listed(tmp_path):
    save_files(tmp_path / "logs", {"b.jsonl": "", "deep/a.csv": "", ".git/config": "", "[odd].jsonl": ""})
    os.mkfifo(tmp_path / "logs/pipe")
    (tmp_path / "logs/deep/loop").symlink_to(tmp_path / "logs")
    (tmp_path / "logs/broken").symlink_to("nowhere")
    assert list_file_names(tmp_path / "logs") == ["[odd].jsonl", "b.jsonl", "broken", "a.csv"]
    assert list_file_names(tmp_path / "logs/*/*.csv") == ["a.csv"]
    assert list_file_names(tmp_path / "logs/[odd].jsonl") == ["[odd].jsonl"]
    with pytest.raises(CuratorError, match="no such file"):
        list_file_names(tmp_path / "logs/*.gz")
    with pytest.raises(OSError):
        list(RunReader([FileSegment(str(tmp_path / "logs/broken"))], build_source(tmp_path)))


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any bytes as a name")
def test_non_utf8_file_name_is_read(tmp_path):
    write_log(tmp_path / os.fsdecode(b"caf\xe9.jsonl"), RUNS)
    [file] = find_files(build_source(tmp_path))
    assert file.path.encode().endswith(b"caf\\xe9.jsonl")
    assert len(list(RunReader([FileSegment(file.path)], build_source(tmp_path)))) == 3


def test_rewrite_with_same_size_and_mtime_changes_the_stamp(tmp_path):
    log = write_log(tmp_path / "a.jsonl", [run(1)])
    [before], times = find_files(build_source(log)), log.stat()
    os.replace(write_log(tmp_path / "b.jsonl", [run(2)]), log)
    os.utime(log, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert find_files(build_source(log))[0].stamp != before.stamp


@pytest.mark.parametrize("segment_bytes", [1, 90, 333, 1000])
def test_segments_give_the_same_runs_as_the_whole_file(tmp_path, segment_bytes):
    text = "\ufeff" + to_jsonl(RUNS) + "\r\n\nbroken\n" + to_jsonl(RUNS).rstrip()
    [file] = find_files(build_source(*save_files(tmp_path, {"runs.jsonl": text})))
    segments = list(split_file(file, build_source(tmp_path), segment_bytes))
    assert len(segments) > 1
    expected = list(RunReader([FileSegment(file.path)], build_source(tmp_path)))
    assert [item for segment in segments for item in RunReader([segment], build_source(tmp_path))] == expected


def test_file_with_multi_record_runs_is_not_split(tmp_path):
    packed = {"runs.gz": gzip.compress(to_jsonl(RUNS).encode()), "pretty.json": json.dumps(RUNS, indent=1)}
    save_files(
        tmp_path, writers.write_claude_code(RUNS) | writers.write_calls_csv(RUNS) | writers.write_otlp(RUNS) | packed
    )
    assert all(
        list(split_file(file, build_source(tmp_path), 10)) == [FileSegment(file.path)]
        for file in find_files(build_source(tmp_path))
    )


@pytest.mark.parametrize("name", NON_LOG_FILES)
def test_non_log_file_is_skipped(read_logs, name):
    parsed = read_logs({name: NON_LOG_FILES[name]})
    assert (parsed.runs, parsed.rejects, bool(parsed.reader.skipped_reason)) == ([], [], True)


def test_single_unknown_object_is_skipped(read_logs):
    assert "`fields`" not in read_logs({"agent.meta.json": '{"agentType": "helper"}'}).reader.skipped_reason


@pytest.mark.parametrize("compress", [gzip.compress, zstd.compress])
def test_truncated_archive_is_rejected(read_logs, compress):
    assert "still being written" in read_logs(compress(to_jsonl(RUNS).encode())[:-5]).reason


def test_oversized_record_is_rejected_and_others_are_read(read_logs, monkeypatch):
    monkeypatch.setattr(Reader, "max_record_bytes", 1000)
    monkeypatch.setattr(limits, "MAX_DOCUMENT_BYTES", 20_000)
    monkeypatch.setattr(limits, "MAX_VALUES", 2000)
    monkeypatch.setattr(limits, "MAX_CONSECUTIVE_ERRORS", 50)
    for content, reason in (
        ("x" * 1500, limits.RECORD_TOO_LARGE),
        ("x" * 50_000, limits.RECORD_TOO_LARGE),
        ([0] * 3000, limits.TOO_MANY_VALUES),
    ):
        parsed = read_logs(to_jsonl([RUNS[0], run(9, call("a", content)), RUNS[1]]))
        assert (parsed.reason, [parsed_run.source_line for parsed_run in parsed.runs]) == (reason, [1, 3])
    assert read_logs({"runs.json": json.dumps(RUNS * 50, indent=1)}).reason == limits.DOCUMENT_TOO_LARGE
    assert read_logs(zstd.compress(to_jsonl(RUNS * 999).encode())).reason == limits.EXPANSION_TOO_LARGE
    for filler in ("\n", "junk\n"):
        assert read_logs(to_jsonl(RUNS) + filler * 99).rejects[-1].reason == limits.TOO_MANY_ERRORS


def test_s3_source_is_read_and_changes_are_detected(curator, monkeypatch):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    try:
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        settings = {"ENDPOINT_URL": endpoint, "ACCESS_KEY_ID": "fake", "SECRET_ACCESS_KEY": "fake"}
        settings |= {"EC2_METADATA_DISABLED": "true", "DEFAULT_REGION": "us-east-1"}
        settings |= {"CONFIG_FILE": os.devnull, "SHARED_CREDENTIALS_FILE": os.devnull}
        for name, value in settings.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        store = boto3.client("s3", endpoint_url=endpoint)
        store.create_bucket(Bucket="logs")
        store.put_object(Bucket="logs", Key="march/a.jsonl.gz", Body=gzip.compress(to_jsonl(RUNS[:1]).encode()))
        store.put_object(
            Bucket="logs", Key="march/b.parquet", Body=writers.write_calls_parquet(RUNS[1:2])["calls.parquet"]
        )
        curator("sweep", "s3://logs/march")
        assert len(curator.query("select * from runs")) == 2
        store.put_object(Bucket="logs", Key="march/a.jsonl.gz", Body=gzip.compress(to_jsonl(RUNS).encode()))
        curator("sweep", "s3://logs/*/*.gz")
        assert len(curator.pending()) == 1
        assert "s3://logs/april" in curator("sweep", "s3://logs/april", ok=False).stderr
    finally:
        server.stop()


def test_inspect_reports_and_stores_nothing(curator):
    address = "ann" + "@example.com"
    failed = call("mail", {"to": "x"}, f"Error: {address} is blocked", is_error=True)
    save_files(
        curator.logs,
        {
            "runs.jsonl": to_jsonl([run(1, failed, call("mail", output="private"), user=address)]) + "{\n",
            "notes.txt": "Hi",
        },
    )
    skipped, log = (report := json.loads(curator("inspect", curator.logs, "--format", "json").stdout))["files"]
    assert skipped["skipped_reason"]
    assert [log[key] for key in ("format", "runs", "calls", "failures", "rejects")] == ["native", 1, 2, 1, 1]
    text = curator("inspect", curator.logs).output
    assert "is blocked" in text and "runs.jsonl:2" in text
    assert not any(secret in text + json.dumps(report) for secret in (address, "private"))
    assert not curator.home.exists()
    assert "no run could be read" in curator("inspect", curator.logs / "notes.txt", ok=False).stderr


@pytest.mark.parametrize("writer", [writers.write_otlp, writers.write_calls_csv])
def test_buffered_format_enforces_max_file_bytes(read_logs, monkeypatch, writer):
    for reader in (TraceReader, CallTableReader):
        monkeypatch.setattr(reader, "max_file_bytes", 100)
    parsed = read_logs(writer(RUNS))
    assert (len(parsed.runs), parsed.reason) == (1, limits.FILE_TOO_LARGE)
    assert parsed.rejects[0].source_line == parsed.runs[0].source_line + 1


@pytest.mark.parametrize("writer", [writers.write_langsmith, writers.write_calls_csv])
def test_run_id_filter_drops_other_runs(tmp_path, writer):
    paths = [path for part in (0, 1) for path in save_files(tmp_path / f"{part}", writer(RUNS[part : part + 2]))]
    reader = RunReader([FileSegment(str(path)) for path in paths], build_source(tmp_path))
    reader.run_id_filter = RUNS[1]["run_id"].__eq__
    assert [(parsed_run.run_id, len(parsed_run.events)) for parsed_run in reader] == [(RUNS[1]["run_id"], 3)]


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
@pytest.mark.parametrize("nul_count", [1, 3, 4096, limits.MIB - 3])
@pytest.mark.parametrize("writer", [writers.write_native, writers.write_claude_code, writers.write_calls_csv])
def test_leading_nuls_are_skipped(read_logs, writer, nul_count, compress):
    files = writer(RUNS)
    result = read_logs(
        {name: compress(b"\0" * nul_count + writers.to_bytes(content)) for name, content in files.items()}
    )
    assert (result.turns_and_calls, result.rejects) == (read_logs(files).turns_and_calls, [])


def test_nul_gap_rejects_only_the_truncated_record(read_logs):
    first, second, third = (to_jsonl([record]) for record in RUNS)
    result = read_logs(first + "\0" * 99 + second + second[:40] + "\0" * 99 + third + "\0" * 99)
    assert [run.run_id for run in result.runs] == ["0", "1", "2"]
    assert [reject.source_line for reject in result.rejects] == [3]


class HostFileSystem(MemoryFileSystem):
    """Like FTP and SFTP, lists paths without the host and login that it needs to open them."""

    protocol = "hosted"

    def __init__(self, host, username):
        assert (host, username) == ("archive", "ann")
        super().__init__()

    @classmethod
    def _strip_protocol(cls, path):
        return infer_storage_options(path)["path"].rstrip("/")

    @staticmethod
    def _get_kwargs_from_urls(path):
        options = infer_storage_options(path)
        return {"host": options.get("host"), "username": options.get("username")}


@pytest.mark.parametrize("path", ["logs", "logs/", "logs/day=*", "l*/*/*.jsonl", "logs/day=1/a.jsonl"])
@pytest.mark.parametrize(
    "template", ["hosted://ann@archive/{path}", "zip://{path}::{directory}/a.zip", "file://{directory}/{path}"]
)
def test_file_urls_keep_host_login_and_archive(tmp_path, template, path):
    fsspec.register_implementation("hosted", HostFileSystem, clobber=True)
    HostFileSystem("archive", "ann").pipe("/logs/day=1/a.jsonl", to_jsonl(RUNS).encode())
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(write_log(tmp_path / "logs/day=1/a.jsonl", RUNS), "logs/day=1/a.jsonl")
    [file] = find_files(build_source(template.format(directory=tmp_path, path=path)))
    assert file.path == template.format(directory=tmp_path, path="logs/day=1/a.jsonl")
    assert len(list(RunReader([FileSegment(file.path)], build_source(tmp_path)))) == 3
