import sys
import tempfile
from importlib import import_module
from pathlib import Path

BENCHMARKS = ("startup", "readers", "queue_page", "evidence", "commands", "flow", "packs", "peer", "layout", "scale")

print("| Work | Seconds | Against | Seconds | Ratio | Target | Notes |\n|---|---|---|---|---|---|---|")
for name in sys.argv[1:] or BENCHMARKS:
    if name not in BENCHMARKS:
        raise SystemExit(f"no benchmark {name}; there are {', '.join(BENCHMARKS)}")
    with tempfile.TemporaryDirectory(prefix="curator-benchmark-") as scratch:
        for row in import_module(f"benchmarks.{name}").measure(Path(scratch)):
            cells = (row.name, f"{row.seconds:.3g}", row.baseline_name, f"{row.base_seconds:.3g}")
            print("", *cells, f"{row.seconds / row.base_seconds:.2f}", row.target, row.note, "", sep=" | ", flush=True)
