"""Normalises a command: flags, names and repository-relative paths stay, and other values become placeholders."""

import posixpath
import re
from collections.abc import Callable
from functools import lru_cache
from itertools import repeat

from curator_batch.parsing import programs
from curator_batch.parsing.identifiers import to_word_set
from curator_batch.parsing.shell import Command, get_program_name
from curator_batch.parsing.steps import MAX_WORD_CHARS, MAX_WORDS, Step, find_graphql_field, get_step

_WORD = re.compile(r"[\w.:+@=-]{1,60}")
_NAME = re.compile(r"[A-Za-z][A-Za-z:,_-]{0,30}\d{0,2}|\d{1,3}")
_FIELD_LIST = re.compile(r"[A-Za-z,]{1,120}")
# Some programs take a password directly after `-p`.
_FLAG = re.compile(r"(?!-p(?!arallel$|ath$)\w{3})--?(?:[A-Za-z][A-Za-z.:-]{0,40}\d{0,2})?|-\d{1,3}|\+[a-z]{1,10}")
_PATH = re.compile(
    r"(?![/~])(?=.*/|.*\.(?!com$|org$|net$)(?:[a-z]{1,4}|[a-z]+proj|xcworkspace)$)(?![./]*\d[\d/.-]*$)"
    r"(?:@(?=[a-z-]+/))?[\w./*+-]{1,100}|//\.\.\."
)
_LONG_FLAG = re.compile(r"--[a-z][a-z-]{1,20}")
_VERSION = re.compile(r"v?\d{1,4}\.\d{1,4}\.\d.{0,20}")
_TAKES_FREE_TEXT = re.compile(r"(?i)^-[a-z]?[mkbt]$|message|title|body|notes|name|grep|-run$|^--tests?$")
_TAKES_SECRET = re.compile("^-u$|user|pass|token|secret|key|auth", re.I)
_TAKES_SETTING = re.compile(
    r"[A-Z_]*(?:OPTIONS|OPTS|FLAGS|MODULE|_ENV|TOOLCHAIN|BACKEND|PLATFORM|TARGET|PYTHONPATH|GOOS|GOARCH)|-X"
    r"|--?(?:bin|example|features|target|profile|platform|python|extra|group|tags|base|timeout|tb|using|state|method)"
)
_SETTING = re.compile(r"(?![/~])[\w.,=/+-]{1,60}")
_TEMPORARY_SETTING = re.compile(r"[A-Z_]*(?:CACHE|DIR|HOME)=(?:/private)?/tmp(?:/[a-z._-]{1,30})?")
_COMMON_WORDS = to_word_set(
    "origin upstream main master trunk develop HEAD head version patch minor major . test true false 0 1"
)
_REF_SEPARATOR = re.compile(r"\.\.\.?|/")
_ENVIRONMENTS = to_word_set("dev development staging prod production ci local")
# The plain operands of these purposes are names of packages, targets, services and rules.
_PURPOSES_WITH_NAMES = programs.CHECKS | {"generate", "migrate", "service", "install"}
_RELATIVE_PATH = re.compile(r"(?![/~-])[\w@.+\[\]()/-]{1,200}")
_ROUTE_ID = re.compile(r"(?<=/)(?:\d+|\$\{?\w+\}?)(?=/|$)")


@lru_cache(maxsize=4096)
def to_relative_path(path: str, root: str | None) -> str | None:
    """Return `path` relative to `root`, or None if it is outside `root` or does not have the form of a path."""
    path = path.replace("\\", "/")
    if root:
        path = f"{path}/".removeprefix(root.replace("\\", "/").rstrip("/") + "/") or "."
    relative = posixpath.normpath(path) if _RELATIVE_PATH.fullmatch(path) else ".."
    return None if relative.startswith("..") else relative


@lru_cache(maxsize=8192)
def normalize_command(
    command: Command, root: str | None, directory: str | None, redact: Callable[[str], str]
) -> tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]:
    """Return the normalised words of `command`: its variables, its words through the step name, and the rest.

    Absolute paths below `root` become relative to `directory`, in which the command ran. Words that `redact` removes
    become `<value>`.
    """
    step = get_step(command)
    words = [word[:MAX_WORD_CHARS] for word in (command.path, *command.args[:MAX_WORDS])]
    if root and directory:
        words = [_rebase_path(word, root, directory) if word.startswith(root) else word for word in words]
    flags = ["", *[word if word[:1] == "-" and "=" not in word else "" for word in words]]
    name_length = step.length + 1
    parts = (
        tuple(map(_normalize_assignment, command.env[:4], repeat(step))),
        tuple(map(_normalize_name, words[:name_length], flags, repeat(step))),
        tuple(map(_normalize_argument, words[name_length:], flags[name_length:], repeat(step))),
    )
    # A secret that the redactor finds in the whole line must not remain as separate words.
    line = " ".join((*command.env[:4], *words))
    if (redacted := redact(line)) == line:
        return parts
    variables, head, tail = (
        tuple(word if "<" in word or word in redacted else "<value>" for word in part) for part in parts
    )
    return variables, head, tail


def _rebase_path(word: str, root: str, directory: str) -> str:
    if not (path := to_relative_path(word, root)):
        return word
    return path if directory == "." else posixpath.relpath(f"/{path}", f"/{directory}")


@lru_cache(maxsize=4096)
def _normalize_name(word: str, flag: str, step: Step) -> str:
    if "=" in word or word.startswith("-") or _TAKES_SECRET.search(flag):
        return _normalize_argument(word, flag, step)
    if _PATH.fullmatch(word) or _WORD.fullmatch(word):
        return word
    program = get_program_name(word)
    return f"<directory>/{program}" if not flag and _WORD.fullmatch(program) else "<directory>"


@lru_cache(maxsize=8192)
def _normalize_argument(word: str, flag: str, step: Step) -> str:
    if _FLAG.fullmatch(word):
        return word
    if "=" in word and _WORD.fullmatch(word.partition("=")[0]) and flag in ("", "-o", "-c", "-f", "-F"):
        return _normalize_assignment(word, step)
    if word.startswith("-") and " " not in word[:3]:
        return _normalize_assignment(word, step) if "=" in word else "<option>"
    return _normalize_value(word, flag, step)


def _normalize_assignment(word: str, step: Step) -> str:
    if _TEMPORARY_SETTING.fullmatch(word):
        return word
    name, _, value = word.partition("=")
    if name == "query" and (field := find_graphql_field(value)):
        return f"query=<{field}>"
    return f"{name}={_normalize_value(value, name, step)}" if _WORD.fullmatch(name) else "<option>"


def _normalize_value(word: str, flag: str, step: Step) -> str:
    is_check, is_vcs = step.purpose in programs.CHECKS, step.name.partition(" ")[0] in programs.VERSION_CONTROL
    is_secret = (_TAKES_SECRET.search(flag) and not is_vcs) or (flag == "-p" and not is_check)
    is_free_text = bool(is_secret or _TAKES_FREE_TEXT.search(flag))
    if not word or word in _COMMON_WORDS or (word in _ENVIRONMENTS and not is_free_text):
        return word or "''"
    if (is_vcs and _COMMON_WORDS.issuperset(_REF_SEPARATOR.split(word))) or word == "graphql":
        return word
    is_field_list = flag == "--json" and _FIELD_LIST.fullmatch(word)
    if is_field_list or (_TAKES_SETTING.fullmatch(flag) and _SETTING.fullmatch(word)):
        return word
    if _VERSION.fullmatch(word):
        return "v<version>" if word[0] == "v" else "<version>"
    if " api" in step.name and _PATH.fullmatch(_ROUTE_ID.sub("0", route := word.lstrip("/").partition("?")[0])):
        return _ROUTE_ID.sub("<id>", route)
    if is_vcs and flag in ("-b", "-B", "--head", "--branch") and not step.name.endswith("create"):
        return "<branch>"
    if not is_free_text and step.name not in programs.TAKES_BRANCH and _PATH.fullmatch(word):
        return word
    is_operand_or_flag_value = flag[:1] in ("", "-")
    if not is_free_text and is_operand_or_flag_value and step.purpose in _PURPOSES_WITH_NAMES and _NAME.fullmatch(word):
        return word
    return f"<{_get_placeholder_name(word, flag, step)}>"


def _get_placeholder_name(word: str, flag: str, step: Step) -> str:
    if flag[-1:] == "m" and len(flag) <= 3 and step.purpose not in programs.CHECKS:
        return "message"
    if word.isdigit():
        return "number"
    if step.name in programs.TAKES_BRANCH:
        return "branch"
    if step.name.startswith("git worktree") or (not flag.startswith("--") and "/" in word and " " not in word):
        return "path"
    if flag.islower() and flag.isalpha() and _TAKES_FREE_TEXT.search(flag):  # a field such as `body=`
        return flag
    name = get_flag_placeholder(flag)
    return "text" if name == "value" and " " in word else name


def get_flag_placeholder(flag: str) -> str:
    """Return the name of the placeholder for a value that follows the word `flag`."""
    return flag[2:] if _LONG_FLAG.fullmatch(flag) else "value"
