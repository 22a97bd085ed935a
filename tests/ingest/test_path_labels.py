from curator_batch.ingest.path_labels import resolve_log_path
from tests.logs import mistaken_run, write_log


def test_published_paths_are_redacted_distinct_and_resolvable(curator):
    names = ["home/marisol/-Users-marisol-code-shop/a.jsonl", "odile@example.org", "yusuf@example.org"]
    paths = [write_log(curator.logs / name, [mistaken_run(index)]) for index, name in enumerate(names)]
    paths[0].write_text(paths[0].read_text() + "{broken\n")
    curator("sweep", curator.logs, curator.logs / "home/marisol/missing", ok=False)

    labels = [row["source_file"] for row in curator.query("from runs order by run_id")]
    assert [resolve_log_path(curator.settings.home_paths, label) for label in labels] == list(map(str, paths))
    tables = [curator.query(f"from {table['name']}") for table in curator.query("show tables")]
    published = f"{tables} {curator('review', 'list', '--format', 'json').stdout}"
    assert "a.jsonl" in published
    assert [name for name in ("marisol", "odile", "yusuf") if name in published] == []
