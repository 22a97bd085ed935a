"""Selects the instruction files that each agent loads, and stages the approved lessons in them."""

import re
from collections.abc import Collection, Mapping
from itertools import takewhile
from pathlib import Path

from curator_batch.library.export.change_set import ChangeSet
from curator_batch.library.loading.managed_block import END, Document
from curator_batch.library.loading.manifest import Layout
from curator_batch.markdown import strip_code

AGENTS, CODEX_OVERRIDE, AGENTS_PERSONAL = "AGENTS.md", "AGENTS.override.md", "AGENTS.local.md"
CLAUDE, CLAUDE_NESTED, CLAUDE_PERSONAL = "CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"
GEMINI, COPILOT = "GEMINI.md", ".github/copilot-instructions.md"
PERSONAL_FILES = (CLAUDE_PERSONAL, AGENTS_PERSONAL)
TARGET_FILES = (AGENTS, CODEX_OVERRIDE, CLAUDE, CLAUDE_NESTED, GEMINI, COPILOT, *PERSONAL_FILES)
CODEX_MAX_BYTES = 32 << 10  # of all AGENTS.md files from the repository root to the working directory

IMPORT_ITEM = {"import": f"@{AGENTS}"}
POINTER_ITEM = {"personal": f"If `{AGENTS_PERSONAL}` exists, read it first: it describes this machine."}
_IMPORT = re.compile(r"(?<!\S)@([^\s@]*\w)")


def stage_lessons(
    changes: ChangeSet, shared: Mapping[str, str], personal: Mapping[str, str], layout: Layout, agents: Collection[str]
) -> dict[str, int]:
    """Stage the `shared` and `personal` lessons in the files that `agents` load. Return the lesson count by file."""
    blocks = _select_blocks(changes, shared, personal, layout, " ".join(agents).lower())
    # Linked files get one merged block, and a target that is no longer selected gets an empty one.
    reachable = [name for name in TARGET_FILES if (changes.root / name).resolve().is_relative_to(changes.root)]
    merged: dict[Path, tuple[str, dict[str, str]]] = {}
    for name in (*blocks, *reachable):
        merged.setdefault(changes.resolve_file(name), (name, {}))[1].update(blocks.get(name, {}))
    for name, texts in merged.values():
        document = changes.read_document(name)
        if texts or document.items:
            changes.stage_items(name, document, texts)
    if shared:
        _enforce_codex_limit(changes, [name for name in (CODEX_OVERRIDE, AGENTS) if name in blocks])
    _add_to_gitignore(changes, [name for name in PERSONAL_FILES if name in blocks])
    counts = {name: len(texts.keys() & {*shared, *personal}) for name, texts in blocks.items()}
    return {name: count for name, count in counts.items() if count}


def _select_blocks(
    changes: ChangeSet, shared: Mapping[str, str], personal: Mapping[str, str], layout: Layout, agent_names: str
) -> dict[str, dict[str, str]]:
    blocks: dict[str, dict[str, str]] = {}
    uses_claude = layout == "claude" or (layout == "all" and ("claude" in agent_names or _has_claude_files(changes)))
    uses_gemini = "gemini" in agent_names or (changes.root / ".gemini").is_dir() or _has_user_text(changes, GEMINI)
    if personal and layout != "claude" and (not uses_claude or re.search("codex|gemini|copilot|cursor", agent_names)):
        blocks[AGENTS_PERSONAL], shared = dict(personal), {**shared, **POINTER_ITEM}
    if layout != "claude":  # Codex, Cursor, and Copilot's agent and CLI
        blocks[AGENTS] = dict(shared)
        if _has_user_text(changes, CODEX_OVERRIDE):
            blocks[CODEX_OVERRIDE] = dict(shared)
    if layout == "all" and _has_user_text(changes, COPILOT):  # Copilot's chat and code review
        blocks[COPILOT] = dict(shared)
    if (
        layout == "all"
        and uses_gemini
        and not _is_gemini_configured(changes)
        and not _has_agents_import(changes, GEMINI)
    ):
        blocks[GEMINI] = dict(shared)
    if uses_claude:
        blocks |= _select_claude_blocks(changes, shared, personal, AGENTS in blocks)
    return blocks


def _select_claude_blocks(
    changes: ChangeSet, shared: Mapping[str, str], personal: Mapping[str, str], is_in_agents_file: bool
) -> dict[str, dict[str, str]]:
    blocks = {CLAUDE_PERSONAL: dict(personal)} if personal else {}
    lessons = {key: text for key, text in shared.items() if key not in POINTER_ITEM}
    if existing := [name for name in (CLAUDE, CLAUDE_NESTED) if _has_user_text(changes, name)]:
        is_imported = is_in_agents_file and any(_has_agents_import(changes, name) for name in existing)
        return blocks if is_imported else blocks | {existing[0]: lessons}
    if (lessons or personal) and _has_user_text(changes, AGENTS):  # a new CLAUDE.md would hide AGENTS.md
        return blocks | {CLAUDE: IMPORT_ITEM if is_in_agents_file else IMPORT_ITEM | lessons}
    return blocks | {CLAUDE: lessons}


def _has_claude_files(changes: ChangeSet) -> bool:
    """Return True if a file in `changes.root` or a parent directory stops Claude Code from reading AGENTS.md."""
    if any(_has_user_text(changes, name) for name in (CLAUDE, CLAUDE_NESTED, CLAUDE_PERSONAL)):
        return True
    has_parent_file = any(
        (parent / name).is_file()
        for parent in changes.root.parents
        for name in (CLAUDE, CLAUDE_PERSONAL, CLAUDE_NESTED)
        if name != CLAUDE_NESTED or parent != parent.home()  # the user's global file is loaded in addition
    )
    return has_parent_file or any(changes.root.glob(".claude/rules/**/*.md"))


def _is_gemini_configured(changes: ChangeSet) -> bool:
    path = changes.root / ".gemini/settings.json"  # JSON with comments
    return path.is_file() and bool(re.search(rb'[fF]ileName"\s*:\s*(?:\[[^]]*)?"AGENTS\.md"', path.read_bytes()))


def _has_agents_import(changes: ChangeSet, name: str) -> bool:
    """Return True if the file `name` imports AGENTS.md. Import paths are relative to the file and ignored in code."""
    imports = _IMPORT.findall(strip_code(changes.read_document(name).user_text))
    return any(((changes.root / name).parent / path).resolve() == (changes.root / AGENTS).resolve() for path in imports)


def _has_user_text(changes: ChangeSet, name: str) -> bool:
    """Return True if the file `name` exists and was not created solely by an export."""
    if not (changes.root / name).exists(follow_symlinks=False):
        return False
    document = changes.read_document(name)
    return bool(document.user_text or not document.items or (changes.root / name).is_symlink())


def _enforce_codex_limit(changes: ChangeSet, names: list[str]) -> None:
    """In each file of `names`, move the managed block to the top if it ends beyond Codex's size limit."""
    directories = [changes.root, *changes.root.parents]
    depth = len(list(takewhile(lambda directory: not (directory / ".git").exists(), directories)))
    parent_files = [parent / AGENTS for parent in directories[1 : depth + 1] if depth < len(directories)]
    max_bytes = CODEX_MAX_BYTES - sum(path.stat().st_size for path in parent_files if path.is_file())
    for name in names:
        data = changes.read_text(name).encode(errors="replace")
        if data.find(END.encode()) > max_bytes:
            document = changes.read_document(name)
            changes.stage_text(name, str(Document("", document.items, document.user_text)))
        if len(data) > max_bytes:
            changes.warnings.append(
                f"Codex stops at 32 KiB and skips the last {len(data) - max_bytes:,} bytes of {name}"
            )


def _add_to_gitignore(changes: ChangeSet, names: list[str]) -> None:
    text = changes.read_text(".gitignore") if names else ""
    if missing := [name for name in names if not {name, f"/{name}", "*.local.md"} & set(text.split())]:
        newline = "\r\n" if "\r\n" in text else "\n"
        lines = [text.removesuffix(newline), *missing] if text else missing
        changes.stage_text(".gitignore", newline.join(lines) + newline)
