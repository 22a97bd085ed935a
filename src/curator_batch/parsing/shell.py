"""Parses a shell script into simple commands. Invalid syntax gives a partial result and raises no error."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache, reduce
from itertools import dropwhile, takewhile

import tree_sitter_bash
from msgspec import Struct, structs
from tree_sitter import Language, Node, Parser


class Command(Struct, frozen=True, gc=False):
    program: str  # the base name, after wrappers
    args: tuple[str, ...] = ()  # unquoted, without redirections
    env: tuple[str, ...] = ()  # NAME=value prefixes
    wrappers: tuple[str, ...] = ()  # sudo, timeout, env...
    operator: str = ""  # what precedes it: &&, ||, | or $( for a substitution; empty for a new statement
    path: str = ""  # the program as written
    writes: tuple[str, ...] = ()  # files that its output is redirected to
    stdin: str = ""  # its here-document or here-string
    directory: str = ""  # where earlier `cd` commands of the script lead, as written
    has_glob: bool = False  # an argument has an unquoted glob character

    @property
    def is_piped(self) -> bool:
        return self.operator == "|"


MAX_SCRIPT_CHARS = 100_000
_MAX_DEPTH = 40
_MAX_CACHED_CHARS = 400
_LANGUAGE = Language(tree_sitter_bash.language())
_SHELLS = frozenset(("bash", "sh", "zsh", "dash", "fish", "pwsh", "powershell", "cmd"))
_SCRIPT_FLAGS = frozenset(("-c", "-lc", "-ic", "-ec", "-command", "/c"))
_WRAPPERS = {  # with their flags that take a value
    "sudo": ("-u", "-g"),
    "doas": ("-u",),
    "env": ("-u", "-C"),
    "timeout": ("-s", "-k"),
    "gtimeout": ("-s", "-k"),
    "xargs": ("-I", "-d"),
    **dict.fromkeys(("time", "nohup", "nice", "exec", "stdbuf", "setsid", "xvfb-run", "cross-env"), ()),
}
_COMMAND_NODES = frozenset(("command", "declaration_command", "unset_command", "test_command"))
_SUBSHELL_NODES = frozenset(("subshell", "command_substitution", "process_substitution"))
_OPERATORS = {"&&": "&&", "||": "||", "|": "|", "|&": "|"}
# Shortcuts that avoid visiting a node's children: words without quotes or expansions, and redirections of no interest.
_PLAIN_WORDS = re.compile(r"[\w./:,@+~ -]+", re.A)
_STDERR_REDIRECTS = (b"2>&1", b"2>/dev/null")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*+\+?=")
_QUOTED = re.compile(r"""'([^']*+)'?|"((?:[^"\\]++|\\.)*+)"?|\\([^\w.])""", re.S)


def parse_script(script: str) -> tuple[Command, ...]:
    """Return the commands of `script` in start order, including those in substitutions and `bash -c` arguments."""
    return (
        _parse_script_cached(script) if len(script) <= _MAX_CACHED_CHARS else _parse_script_cached.__wrapped__(script)
    )


def get_program_name(word: str) -> str:
    """Return `word` without its directory and its Windows extension."""
    name = word.rpartition("/")[2].rpartition("\\")[2]
    return name[:-4] if name.endswith((".exe", ".cmd", ".bat")) else name


@lru_cache(maxsize=4096)
def join_directory(base: str, path: str) -> str:
    return path if path.startswith(("~", "$")) or path[1:2] == ":" else posixpath.join(base, path)


@lru_cache(maxsize=8192)
def _parse_script_cached(script: str) -> tuple[Command, ...]:
    visitor = _Visitor()
    visitor.visit_script(script, depth=0)
    return tuple(visitor.commands)


class _Visitor:
    def __init__(self) -> None:
        self.commands: list[Command] = []
        self._operator = self._directory = ""

    def visit_script(self, script: str, depth: int) -> None:
        source = script[:MAX_SCRIPT_CHARS].encode(errors="replace")
        self._visit_subshell(Parser(_LANGUAGE).parse(source).root_node, depth)

    def _visit_subshell(self, node: Node, depth: int) -> None:
        directory = self._directory
        self._visit_nodes(node.children, depth + 1)
        self._directory = directory

    def _visit_nodes(self, nodes: list[Node], depth: int) -> None:
        stack = nodes[::-1] if depth < _MAX_DEPTH else []  # not recursion: `a && b && ...` nests as deep as it is long
        while stack:
            node = stack.pop()
            if (node_type := node.type) in _COMMAND_NODES:
                text = _get_text(node)
                if node_type == "command" and _PLAIN_WORDS.fullmatch(text):
                    operator, self._operator = self._operator, ""
                    self._add_command(text.split(), operator, depth)
                    continue
                for children in _split_lines(node) if "\n" in text else [node.children]:
                    self._visit_command(children, text, depth)
            elif node_type in _OPERATORS:
                self._operator = _OPERATORS[node_type]
            elif node_type in _SUBSHELL_NODES:
                self._operator = self._operator if node_type == "subshell" else "$("
                self._visit_subshell(node, depth)
            elif node_type != "heredoc_body" and not (node_type == "file_redirect" and node.text in _STDERR_REDIRECTS):
                if node_type.endswith("_redirect") and self.commands:
                    self.commands[-1] = _apply_redirect(self.commands[-1], node)
                if node_type == "file_redirect" and node.has_error:  # as in `<<END 2>&1 | head`
                    words = list(dropwhile(lambda child: not child.is_error, node.children))
                    self._operator = _OPERATORS.get(_get_text(words[0]), "") if words else ""
                    self._visit_command(words[1:], "", depth)
                else:
                    stack += node.children[::-1]

    def _visit_command(self, children: list[Node], text: str, depth: int) -> None:
        operator, self._operator = self._operator, ""
        redirects = [child for child in children if child.type.endswith("_redirect")]
        nodes = [child for child in children if child not in redirects] if redirects else children
        if "$(" in text or "<(" in text or "`" in text:
            self._visit_nodes([child for child in nodes if "$(cat <<" not in _get_text(child)[:12]], depth + 1)
        has_glob = ("*" in text or "?" in text or "[" in text) and any(map(_has_glob, nodes[1:]))
        self._add_command(list(map(_unquote_word, nodes)), operator, depth, redirects, has_glob=has_glob)

    def _add_command(
        self, words: list[str], operator: str, depth: int, redirects: Sequence[Node] = (), *, has_glob: bool = False
    ) -> None:
        if not (command := _build_command(words, operator, self._directory)):
            return
        if command.program in _SHELLS and (script := _get_inline_script(command.args)):
            self._operator = operator
            self.visit_script(script, depth + _MAX_DEPTH // 4)
            return
        if has_glob:
            command = structs.replace(command, has_glob=command.program not in ("[", "[["))
        self.commands.append(reduce(_apply_redirect, redirects, command))
        if command.program in ("cd", "pushd"):
            self._directory = join_directory(self._directory, command.args[-1] if command.args else "~")


def _split_lines(command: Node) -> list[list[Node]]:
    """Group the children of `command` by line, as the grammar can parse lines after a long pipeline as arguments."""
    source, lines, end = command.text or b"", list[list[Node]]([[]]), 0
    for child in command.children:
        if b"\n" in source[end : child.start_byte - command.start_byte].replace(b"\\\n", b""):
            lines.append([])
        lines[-1].append(child)
        end = child.end_byte - command.start_byte
    return lines


def _build_command(words: list[str], operator: str, directory: str) -> Command | None:
    env: list[str] = []
    wrappers: list[str] = []
    is_flag_value = False
    for index, word in enumerate(words):
        if is_flag_value:
            is_flag_value = False
        elif "=" in word and _ASSIGNMENT.match(word):
            env.append(word)
        elif wrappers and (word[:1] == "-" or word[:1].isdigit()):
            is_flag_value = word in _WRAPPERS[wrappers[-1]]
        elif (program := get_program_name(word)) in _WRAPPERS and index + 1 < len(words):
            wrappers.append(program)
        elif program:
            args = tuple(words[index + 1 :])
            return Command(program, args, tuple(env), tuple(wrappers), operator, word, directory=directory)
    return None


def _apply_redirect(command: Command, redirect: Node) -> Command:
    children = list(takewhile(lambda child: not child.is_error, redirect.children)) or [redirect]
    if redirect.type != "file_redirect":
        body = next((child for child in children if child.type == "heredoc_body"), None)
        stdin = _get_text(body).removesuffix("\n") if body else _unquote_word(children[-1])
        return structs.replace(command, stdin=stdin)
    # The grammar parses arguments that follow a redirection as additional destinations.
    operator, *words = [_unquote_word(child) for child in children if child.type != "file_descriptor"] or [""]
    target, *args = words or [""]
    is_output = operator in (">", ">>", ">|", "&>", "&>>") and not _get_text(redirect).startswith("2")
    writes = (*command.writes[:7], target) if is_output and not target.startswith("/dev/") else command.writes
    return structs.replace(command, args=(*command.args, *args), writes=writes)


def _get_inline_script(args: tuple[str, ...]) -> str | None:
    for index, flag in enumerate(args[:3]):
        if flag.lower() in _SCRIPT_FLAGS and all(arg.startswith("-") for arg in args[:index]):
            return " ".join(args[index + 1 :])
    return None


def _has_glob(node: Node) -> bool:
    words = node.children if node.type == "concatenation" else [node]
    return any(word.type == "word" and not {"*", "?", "["}.isdisjoint(_get_text(word)) for word in words)


def _get_text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _unquote_word(node: Node) -> str:
    text = _get_text(node)
    if node.type == "string":
        return text[1:-1].replace('\\"', '"')
    return _QUOTED.sub(_unquote_match, text) if "'" in text or '"' in text or "\\" in text else text


def _unquote_match(match: re.Match[str]) -> str:
    single_quoted, double_quoted, escaped = match.groups()
    return double_quoted.replace('\\"', '"') if double_quoted else single_quoted or escaped or ""
