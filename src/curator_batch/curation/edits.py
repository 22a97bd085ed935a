"""Finds the files and commands that co-occur with edits to a file or a directory."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from curator_batch.curation.observations import Observation
from curator_batch.settings.tailoring import RULE_OF_THREE

_MIN_SHARE, _MIN_LIFT = 0.6, 2
_MAX_COMPANIONS = 4


def find_recurring_edits(calls: Sequence[Observation]) -> Iterator[tuple[str, list[Observation], str]]:
    """Yield each path that `calls` edit repeatedly, its edits, and a description of co-occurring files and commands."""
    edits: dict[str, list[Observation]] = defaultdict(list)
    sessions: dict[int, set[str]] = defaultdict(set)
    for call in calls:
        for action in call.actions:
            if call.edited_path or (action.role == "command" and action.status == "ok"):
                sessions[call.run.occurrence_key].add(call.edited_path or action.step)
        if call.edited_path:
            edits[call.edited_path].append(call)
    totals = Counter(name for names in sessions.values() for name in names)
    # Files that each session names differently, such as migrations or design documents, recur as a pattern.
    for path in [path for path in edits if totals[path] == 1]:
        edits[f"{posixpath.dirname(path) or '.'}/*{posixpath.splitext(path)[1]}"] += edits.pop(path)
    for path, path_edits in edits.items():
        keys = {call.run.occurrence_key for call in path_edits}
        counts = Counter(name for key in keys for name in sorted(sessions[key]) if name != path)
        companions = [
            f"{name} ({count})"
            for name, count in sorted(counts.items(), key=lambda item: (-(item[1] ** 2) / totals[item[0]], item[0]))
            if count >= max(RULE_OF_THREE, _MIN_SHARE * len(keys))
            and count / len(keys) >= _MIN_LIFT * totals[name] / len(sessions)
        ]
        if len(keys) >= RULE_OF_THREE and (companions or path.endswith("*.md")):
            example = f", such as {path_edits[-1].edited_path}" * ("*" in path)
            companion_text = f"; in the same sessions: {', '.join(companions[:_MAX_COMPANIONS])}" * bool(companions)
            yield path, path_edits, f"edited {path}{example}{companion_text}"
