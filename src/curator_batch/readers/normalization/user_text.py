"""Removes harness-injected text from user messages."""

import re

# These tags may occur anywhere in a message, including transcripts embedded in other formats.
_KNOWN_TAGS = (
    "system-reminder|ide_[a-z_]+|command-(?:name|message|args|contents)|local-command-[a-z]+|bash-(?:input|stdout|stderr)"
    "|task-notification|(?:teammate|agent)-message|user-prompt-submit-hook|environment_context|user_instructions"
    "|turn_aborted|subagent_notification|user_shell_command|user_action|session_context|skill|image"
)
_ATTRIBUTES = "(?: [^<>]{0,500})?"
_KNOWN_ELEMENT = re.compile(rf"<({_KNOWN_TAGS}){_ATTRIBUTES}>")
# Coding harnesses add tags with every release, but each starts a line and has a multi-word name.
_ANY_ELEMENT = re.compile(rf"<({_KNOWN_TAGS}|(?<![^\n]<)[a-zA-Z]{{1,30}}[_-][\w-]{{1,60}}){_ATTRIBUTES}>")
_CLOSING_TAG = re.compile(r"</([\w-]{1,91})>")
_REQUEST_TAG = re.compile(r"</?user[_-](?:query|input|message|request|prompt)>")
_COMMAND_NAME = re.compile(r"<command-name>/?([^<\s]{1,200})</command-name>")
_EXPORT_BEGIN, _EXPORT_END = "<!-- curator:begin -->", "<!-- curator:end -->"
# A message with one of these prefixes was generated as a whole, including any text outside its tags.
_GENERATED_PREFIXES = (
    "<task-notification",
    "<teammate-message",
    "<agent-message",
    '{"task_id":',
    "[Request interrupted",
    "Another Claude session sent a message",
    "Caveat: The messages below",
    "This session is being continued from",
    "Continue from where you left off.",
    "Base directory for this skill",
    "Implement the following plan:\n",
    "Stop hook feedback",
    "Tool loaded.",
    "# AGENTS.md instructions",
    "## Code review guidelines:",
    "PLEASE IMPLEMENT THIS PLAN:",
    "Another language model started to solve this problem",
    "Warning: apply_patch was requested",
    "Warning: The maximum number of unified exec",
    "System: Please continue.",
    "System: Potential loop detected.",
)
_REJECTION = re.compile(
    r"(?:The user doesn't want to|The user rejected|Permission for this tool use was denied)"
    r".{0,400}?(?:the user said|following reason for the rejection|following feedback|User feedback):\s*",
    re.S,
)


def extract_user_text(text: str, *, is_coding_agent: bool = False) -> str:
    """Return `text` without harness-injected content. A slash command becomes `/name arguments`."""
    if text.lstrip().startswith(_GENERATED_PREFIXES):
        return ""
    if "<" in text:
        if text.lstrip().startswith("<command-") and (name := _COMMAND_NAME.search(text)):
            arguments = text.partition("<command-args>")[2].partition("</command-args>")[0]
            return f"/{name[1]} {arguments.strip()}".rstrip()
        if _EXPORT_BEGIN in text:
            text = f"{text.partition(_EXPORT_BEGIN)[0]}{text.rpartition(_EXPORT_END)[2] if _EXPORT_END in text else ''}"
        text = _remove_elements(_REQUEST_TAG.sub("", text), _ANY_ELEMENT if is_coding_agent else _KNOWN_ELEMENT)
    text = text.strip()
    return "" if text.startswith(_GENERATED_PREFIXES) else text


def extract_rejection_reason(output: str) -> str:
    """Return the user's reason from the `output` of a rejected call, or an empty string."""
    if not (match := _REJECTION.match(output)):
        return ""
    reason = output[match.end() :].partition("\n\nNote: The user")[0]
    return "" if reason.startswith("The user wants to clarify") else reason


def _remove_elements(text: str, opening_tag: re.Pattern[str]) -> str:
    last_closing_offsets = {tag[1]: tag.start() for tag in _CLOSING_TAG.finditer(text)}
    parts, offset = [], 0
    for tag in opening_tag.finditer(text):
        if tag.start() >= offset and last_closing_offsets.get(tag[1], -1) >= tag.end():
            parts.append(text[offset : tag.start()])
            offset = text.index(closing_tag := f"</{tag[1]}>", tag.end()) + len(closing_tag)
    return "".join(parts) + text[offset:]
