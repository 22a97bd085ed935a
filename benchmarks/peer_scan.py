"""The baseline of benchmarks/peer.py, which only reads the tool calls of every session."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec
from pathlib import Path

if __name__ == "__main__" and (spec := find_spec("headroom")):
    # An empty package module avoids the slow import of the peer's proxy.
    sys.modules["headroom"] = module_from_spec(spec)
    sessions = Path(sys.argv[1])
    scanner = import_module("headroom.learn.plugins.claude").ClaudeCodePlugin(claude_dir=sessions)
    scanned = filter(None, map(scanner._scan_session, sessions.rglob("*.jsonl")))
    print(sum(len(session.tool_calls) for session in scanned))
