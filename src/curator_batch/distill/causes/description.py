"""Converts a finding to a `Cause`: redacted, masked, and with the signature by which it is grouped."""

import re
from collections import defaultdict
from fnmatch import fnmatchcase
from posixpath import normpath

from curator_batch.distill.causes.commands import find_failed_command_index
from curator_batch.distill.causes.extraction import JSON_BODY, TRACEBACK, Finding
from curator_batch.distill.causes.keywords import CHOICE_LIST_PREFIX
from curator_batch.distill.causes.masks import SLOT, build_signature, mask_literals
from curator_batch.distill.causes.matching import Family, extract_groups, load_families
from curator_batch.distill.causes.values import mask_values
from curator_batch.distill.tools import PERSON_FIELD
from curator_batch.distill.transcript import Call, Cause, Transcript
from curator_batch.parsing.programs import KNOWN
from curator_batch.parsing.steps import get_step

GROUPING_RULE = "grouping rule"

_MAX_SOURCE_CHARS = 1000
_MAX_LINE_CHARS = 300
_RULE_EDGE_CHARS = 4000
_CONTEXT_CALLS = 100
_SUBJECT, _CHOICES = "\x00", "\x01"  # placeholders for the parts of a line that are exempt from masking
_NAME = re.compile(r"(?!\d+$)-{0,2}[@\w][\w.:/@+-]{0,79}(?: [a-z][\w:-]{0,30}){0,3}")
_PATH = re.compile(r"(?!\.\.)(?:--\w+=)?[\w.@*][\w.@+/\[\]*?-]{0,159}")
_INSTANCE_ID = re.compile(r"\d{5}|[0-9a-f]{12}")
_CHOICE_LIST = re.compile(r".{2,900}?(?=[,;]? \(?(?:but|got|received|found|not|instead)\b|\.(?: |$)|$)")
_CODE_NAME = re.compile(r"(?<=import )\w+|(?<=\.)\w+(?=\.\w+\()")  # modules and namespaces in a `code` argument
_RECORD_DATA = re.compile(r"\d{4}|://|[ '\"]/\w|<\w+>")
_LINE_PREFIX = re.compile(
    r"""^(?:\W{0,3}\d{2,4}[-/:]\d\d[-/:]\d\d[\dT\ :.,Z+-]*\]?\ *|[^\w\s<\[('"`./~%\x00-]+\ +|E\ {3}|\[(?i:error)\][ ]
    |(?:/\S+/)?(?:(?:ba|z|da)?sh|\(eval\)):(?:\ (?:-c|eval):)?(?:\ \w+\ \d+\ ?:|\ ?\d+:)?\ ?)+""",
    re.X,
)
_QUOTED_MESSAGE = re.compile(r"""((?<!Key)(?:Error|Exception))(?:: |\()(['"])(?=\S* )((?:(?!\2).)*)\2\)?$""")
_QUOTED_STATUS = re.compile(r"'([45]\d\d [A-Z][A-Za-z ]{3,30})'")
_EXCEPTION_PACKAGE = re.compile(r"(?<![\w.])(?:[a-z_]\w*\.)+(?=[A-Z]\w*(?:Error|Exception)\b)")


def build_cause(finding: Finding, transcript: Transcript, call: Call | None, output: str) -> Cause:
    """Return `finding` as a masked `Cause`. `call` is None for a run's error. Grouping rules apply to `output`."""
    entry, role = finding.entry, call.role if call else "other"
    family_name = _select_family(finding, role)
    family = load_families().get(family_name or "", Family())
    # A custom tool may say "timed out" for several causes, so a general entry gives it only the family.
    is_custom_message = role == "other" or (finding.reason == JSON_BODY and role != "shell")
    if entry and (entry.rank == "wrapper" or (is_custom_message and not (entry.is_specific or family.ignores_wording))):
        entry = None
    source = finding.matched_text if entry else finding.text
    source = source if len(source) <= _MAX_SOURCE_CHARS else source[:_MAX_SOURCE_CHARS].rpartition(" ")[0]
    source = transcript.redact(_strip_cwd(source, transcript)).encode(errors="replace").decode()
    groups = extract_groups(finding.entry, source) if finding.entry else {}
    cause = Cause("", "", finding.reason, family_name, None, None, family.is_routine, family.is_transient)
    cause.subject = _extract_subject(groups.get("subject"), family, call, transcript)

    def mask(text: str) -> str:
        has_free_text = role == "other" or not entry or "message" in groups or family_name == "exception"
        return _mask_line(text, call, transcript, cause.subject, has_free_text)

    if entry is None:
        cause.line = mask(source) or "Failed with no message"
        names = set(_CODE_NAME.findall(str(call.arguments.get("code", ""))[:_RULE_EDGE_CHARS])) if call else set()
        cause.signature = build_signature(re.sub(r"[\w<>]+", lambda m: SLOT if m[0] in names else m[0], cause.line))
    else:
        template = entry.line or "{source}"
        cause.line = mask(template.format_map(defaultdict(str, groups, source=source))) if "{" in template else template
        cause.line = cause.line.removesuffix(":") if entry.line else cause.line
        cause.signature = " ".join(filter(None, (entry.name or entry.family.replace("-", " "), groups.get("code"))))
        cause.reason = "known shape of message" if "message" in groups else "known message"
        cause.signature += f": {build_signature(mask(groups['message']))}" if "message" in groups else ""
    for rule in transcript.tailoring.grouping:
        applies = rule.tool is None or (call is not None and fnmatchcase(call.tool, rule.tool))
        if applies and any(map(rule.pattern.search, (output[:_RULE_EDGE_CHARS], output[-_RULE_EDGE_CHARS:]))):
            cause.signature, cause.reason = rule.name, GROUPING_RULE
            break
    if call and call.commands:
        set_failed_command(cause, call, transcript, source, finding.entry.step if finding.entry else None)
    return cause


def set_failed_command(
    cause: Cause, call: Call, transcript: Transcript, line: str, step_name: str | None = None
) -> None:
    """Set `culprit`, `program` and any step `subject` of `cause` from the command of `call` that caused `line`."""
    nearby = transcript.calls[max(0, call.index - _CONTEXT_CALLS) : call.index + _CONTEXT_CALLS]
    cause.culprit = find_failed_command_index(call.commands, line, cause.family, step_name, nearby)
    command = None if cause.culprit is None else call.commands[cause.culprit]

    def get_storable_name(name: str) -> str | None:
        if name.rstrip("23") in KNOWN:
            return name
        return name if _is_storable(name, _NAME, transcript) and transcript.can_store_step(name, call) else None

    cause.program = get_storable_name(command.program) if command else None
    if cause.family and load_families()[cause.family].subject == "step":
        cause.subject = get_storable_name(get_step(command).name) if command else None


def _select_family(finding: Finding, role: str) -> str | None:
    family = finding.family or ("exception" if finding.reason == TRACEBACK else None)
    if role in ("edit", "bookkeeping", "read", "search") and family in (None, "invalid-argument"):
        return "harness-precondition"  # the harness's own message tells the agent what to do
    is_rejection = family == "exception" and role != "shell"  # a tool's exception is not routine work
    return None if is_rejection or family in ("not-a-failure", "unclassified") else family


def _mask_line(text: str, call: Call | None, transcript: Transcript, subject: str | None, has_free_text: bool) -> str:
    text = _LINE_PREFIX.sub("", re.sub("[\n\x00\x01]", " ", text).strip(), count=1)
    text = _EXCEPTION_PACKAGE.sub("", _QUOTED_STATUS.sub(r"\1", _QUOTED_MESSAGE.sub(r"\1: \3", text)))
    choices = ""
    match = (prefix := CHOICE_LIST_PREFIX.search(text)) and _CHOICE_LIST.match(text, prefix.end())
    if match and not _RECORD_DATA.search(match[0]) and not PERSON_FIELD.search(text, 0, match.start()):  # else records
        text, choices = text[: match.start()] + _CHOICES + text[match.end() :], match[0]
    if subject:
        words = (_SUBJECT if word == subject else word for word in re.split(r"\b", text))
        text = "".join(words) if subject.isalnum() else text.replace(subject, _SUBJECT)
    text = mask_literals(mask_values(text, call, transcript, has_free_text=has_free_text))
    text = " ".join(text.replace(_SUBJECT, subject or "").lstrip(": ").split())
    if len(text) > _MAX_LINE_CHARS:
        text = (text[:_MAX_LINE_CHARS].rpartition(" ")[0] or "<value>") + " …"
    return text.replace(_CHOICES, " ".join(choices.split()))


def _strip_cwd(text: str, transcript: Transcript) -> str:
    root = (transcript.run.cwd or "").rstrip("/\\")
    return re.sub(rf"(?<![\w./-]){re.escape(root)}[/\\]", "", text) if root and root in text else text


def _extract_subject(text: str | None, family: Family, call: Call | None, transcript: Transcript) -> str | None:
    if family.subject == "path":
        if call is None or call.role in ("other", "web"):  # their files are business data
            return None
        text = text or _strip_cwd("" if call.commands else next(iter(call.paths), ""), transcript)
        path = normpath(text.replace("\\", "/"))
        return path if path != "." and _is_storable(path, _PATH, transcript) else None
    if text and family.subject == "program":
        text = text.removeprefix("./") if text.startswith(".") else text.rpartition("/")[2]
    return text if text and family.subject and " " not in text and _is_storable(text, _NAME, transcript) else None


def _is_storable(text: str, pattern: re.Pattern[str], transcript: Transcript) -> bool:
    return bool(pattern.fullmatch(text)) and not _INSTANCE_ID.search(text) and transcript.redact(text) == text
