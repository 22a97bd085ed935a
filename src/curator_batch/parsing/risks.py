"""Detects risky operations, which are never proposed: disabling a safeguard, discarding work, raising privilege."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from curator_batch.parsing.identifiers import split_identifier
from curator_batch.parsing.programs import CHECKS, KNOWN, Purpose
from curator_batch.parsing.shell import Command, get_program_name
from curator_batch.parsing.steps import MAX_WORDS, get_step

Risk = Literal["force", "deletion", "privilege"]

# These patterns read the lower-case words of a name, separated by spaces.
_SAFEGUARD = r"""(?:verif|valid|check|approv|ssl|tls|cert|hook|husky|lefthook|test|gpg|sign|auth|cov|lint|lock|strict
    |audit|secur|safe|protect|enforc|frozen|immutable|integrity|hash|warn|error|werror|reject|backup|review|leak|sanitiz)\w*"""
_RISKY_NAME = re.compile(
    rf"""\b(?:(?P<force>force\w*|overwrite|override|bypass\w*|insecure|unsafe|dangerous\w*|unlock|break\ (?:the\ )?glass
        |(?:skip|ignore|disable|no|without)(?:\ \w+)?\ {_SAFEGUARD}|no(?:verify|gpg|check|test|sign)\w*)
    |(?P<deletion>rm|rmdir|delete|remove|drop(?:db|user)?|purge|prune|destroy|truncate|wipe|nuke|erase|discard|reset
        |flush(?:all|db)?|fresh|revoke|cancel|p?kill\w*)
    |(?P<privilege>sudo|doas|su|runas|chmod|chown|privileged|escalat\w+|impersonate))\b""",
    re.X,
)
# These read an option's name, followed by its value.
_RISKY_OPTION = re.compile(
    rf"""\b(?:(?P<force>skip\w*|ignore|allow|disable|suppress|trust\w*|break\ system|auto\ approve|data\ loss
        |legacy\ peer|(?:false|off|no|none|never)$|{_SAFEGUARD}(?:\ \w+)?\ 0$)
    |(?P<privilege>admin|(?:as|user)\ root|sandbox))\b""",
    re.X,
)
# These options make a check pass by weakening it, or by accepting the actual output as the expected output.
_RISKY_IN_CHECK = re.compile(
    r"\b(?P<force>exclude|deselect|update|accept|bless|baseline|exit zero|fail under|cap lints)\b"
)
# Options that match a pattern above, but only change the output or what is searched or cached.
_HARMLESS = re.compile(
    r"""\b(?:colou?rs?|progress|watch|input|interactive|pager|tty|daemon|cache|telemetry|browser|open|headless|tb|case
    |capture|existing|empty|scripts|space|whitespace|ignore\ unknown|delete\ branch)\b|^(?:rm|no\ ignore)$""",
    re.X,
)
# The meaning of a short flag depends on the program. By step, program or purpose:
_FORCING_FLAGS = {
    "git": ("-f", "-D", "--ours", "--theirs"),
    "git commit": ("-n",),
    "git checkout": ("-B",),
    "git switch": ("-C",),
    "curl": ("-k",),
    "test": ("-u",),
    **dict.fromkeys(("npm", "cp", "mv"), ("-f",)),
    **dict.fromkeys(("gradle", "gradlew"), ("-x",)),
    **dict.fromkeys(("mvn", "mvnw"), ("-fn", "--fail-never")),
    **dict.fromkeys(("make", "gmake"), ("-i",)),
}
# Commands that discard work or data, and whose names do not say so.
_DESTRUCTIVE_COMMAND = re.compile(
    r"""git\ (?:clean|restore|stash\ clear|checkout\ (?:.*\ )?(?:--|\.|\S*\.[a-z]{1,5})(?!\S))|jj\ (?:abandon|restore)
    |(?:hg|svn)\ (?:revert|strip)|flyway\ clean|terraform\ state\ rm|\S+\ (?:migrate:refresh|db:schema:load)
    |\S+\ (?:db:rollback|(?:db:)?migrate[:\ ](?:down|redo|rollback))\b|alembic\ downgrade
    |\w+[ -]compose\ down\ (?:.*\ )?(?:-v|--volumes)\b""",
    re.X,
)
_OPTION = re.compile(r"(--?[A-Za-z][\w.:-]{0,60}|[A-Za-z_][\w.:-]{0,60}(?==))(?:=(.*))?", re.S)
_INNER_OPTION = re.compile(rf"(?:^|[:,])((?:[a-z]{{1,20}}_)?{_SAFEGUARD})=(\w+)", re.X)
_PROPERTY = re.compile(r"^-[DPW](?=skip|no|disable|ignore|allow|force)")  # as Maven, Gradle and compilers take them
_SHORT_FLAGS = re.compile(r"-[A-Za-z]{2,4}")
_PLAIN_VALUE = re.compile(r"[A-Za-z_-]{1,30}|0")
_MAX_VARIABLES = 4
_COMMAND_SEPARATOR = re.compile(r"[`\n;|&]")


@lru_cache(maxsize=4096)
def get_name_risk(name: str) -> Risk | None:
    """Return the risk of the tool, step or wrapper called `name`."""
    return _match_risk(" ".join(split_identifier(name)), _RISKY_NAME)


@lru_cache(maxsize=4096)
def get_option_risk(name: str, value: str = "", purpose: Purpose | None = None) -> Risk | None:
    """Return the risk of the flag, variable or tool argument `name`. A path or free text in `value` is ignored."""
    inner = (get_option_risk(*pair, purpose) for pair in _INNER_OPTION.findall(value[:200]))  # `X_OPTIONS=a=0:b=1`
    if risk := next(filter(None, inner), None):
        return risk
    value = value if _PLAIN_VALUE.fullmatch(value) else ""
    name = _PROPERTY.sub("", name)
    words = " ".join(split_identifier(f"{name} {value}") + ["0"] * (value == "0"))
    if _HARMLESS.search(words) or (value == "false" and get_option_risk(name)):  # as in `force=false`
        return None
    return _match_risk(words, _RISKY_NAME, _RISKY_OPTION, *[_RISKY_IN_CHECK] * (purpose in CHECKS))


def find_command_risks(command: Command) -> dict[str, Risk]:
    """Return the risks of `command`, keyed by wrapper, step or option name. The keys are not redacted."""
    step = get_step(command)
    args = command.args[step.length : step.length + 2 * MAX_WORDS]
    risks = {name: get_name_risk(name) for name in (*command.wrappers, step.name)}
    if _DESTRUCTIVE_COMMAND.match(" ".join((step.name, *args))):
        risks[step.name] = "deletion"
    # A search may have a pattern such as `--force`, or an option that skips results. Neither is a risk.
    is_search = step.purpose == "read" and command.program not in ("git", "find", "gh")
    for word in () if is_search else (*command.env, *command.args[: step.length], *args):
        if option := _OPTION.fullmatch(word):
            risks[option[1]] = get_option_risk(option[1], option[2] or "", step.purpose)
    if command.program in ("git", "curl", "cp", "mv"):  # they take `-a -b` as `-ab`
        args += tuple(f"-{letter}" for arg in args if _SHORT_FLAGS.fullmatch(arg) for letter in arg[1:])
    for key in (step.name, step.name.partition(" ")[0], step.purpose):
        risks |= {flag: "force" for flag in _FORCING_FLAGS.get(key, ()) if flag in args}
    return {name: risk for name, risk in risks.items() if risk}


def find_risks(text: str) -> dict[str, Risk]:
    """Return the risks of the commands and flags in `text`, a command line or the body of a card."""
    return {name: risk for fragment in _COMMAND_SEPARATOR.split(text) for name, risk in _find_fragment_risks(fragment)}


@lru_cache(maxsize=8192)  # cards are made of the same few phrases and names
def _find_fragment_risks(fragment: str) -> list[tuple[str, Risk]]:
    return [pair for command in _extract_commands(fragment) for pair in find_command_risks(command).items()]


def _extract_commands(fragment: str) -> Iterator[Command]:
    """Yield the commands and options in the prose `fragment`, starting at any word. Skip a bare program name."""
    words = [word.strip("'\"(),") for word in fragment.split()]
    for index, word in enumerate(words):
        program, is_last = get_program_name(word), index == len(words) - 1
        if _OPTION.fullmatch(word):
            yield Command("", env=(word,))
        elif program in ("sudo", "doas") and not is_last:
            yield Command("", wrappers=(program,))
        elif (program in KNOWN and not is_last) or (word.startswith("./") and not index):
            before, after = words[max(index - _MAX_VARIABLES, 0) : index], words[index + 1 : index + 2 * MAX_WORDS]
            yield Command(program, tuple(after), tuple(before))


def _match_risk(words: str, *patterns: re.Pattern[str]) -> Risk | None:
    match = next(filter(None, (pattern.search(words) for pattern in patterns)), None)
    return match.lastgroup if match else None  # type: ignore[return-value]
