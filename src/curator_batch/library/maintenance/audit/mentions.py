"""Finds the commands and paths that an instruction file names."""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from curator_batch.claims import StaleInstruction
from curator_batch.library.loading import managed_block
from curator_batch.library.loading.entries import LibraryFile
from curator_batch.markdown import get_block_parser

type Status = Literal["followed", "failing", "not followed", "no evidence"]

_SHELL_LANGUAGES = {"", "sh", "bash", "zsh", "shell", "console", "shell-session", "terminal"}
_SPAN_OR_LINK = re.compile(r"`([^`]{1,200})`|\]\(([\w./-]{1,200})\)")
_PATH = re.compile(r"(?:\./)?(?!\.\.|/)[\w@./-]*\w\.[a-z]{1,5}")
_NEGATION = re.compile(r"(?i)(?:\b(?:not|never|avoid|instead of|rather than|over|no longer)|n['’]t)\W+(?:\w+\W+){0,2}$")
_PROMPT_OR_COMMENT = re.compile(r"^\$ |(?:^|\s)#.*")
_CHANGE_DIRECTORY = re.compile(r"cd ([\w./-]+)")


class Mention(NamedTuple):
    file: LibraryFile
    line_number: int
    line: str  # stripped
    text: str
    directory: str  # relative to the library, after the `cd` commands earlier in its code block
    is_in_block: bool

    @property
    def is_path(self) -> bool:
        return bool(_PATH.fullmatch(self.text)) and not self.is_in_block

    def replace_text(self, new_text: str) -> str:
        """Return `line` with the mentioned text replaced by `new_text`."""
        if self.is_in_block:
            return self.line.replace(self.text, new_text, 1)
        return re.sub(rf"(?<=[`(\[]){re.escape(self.text)}(?=[`)\]])", lambda _: new_text, self.line)


class Finding(NamedTuple):
    """The status of a mention in the logs. Counts are independent occurrences."""

    mention: Mention
    status: Status
    success_count: int = 0
    failure_count: int = 0
    alternative: str | None = None  # the command or path that runs use instead
    claim: StaleInstruction | None = None


def find_mentions(file: LibraryFile) -> Iterator[Mention]:
    """Yield the shell lines, code spans and link targets in `file`, skipping negated spans and the managed block."""
    text = file.text.replace("\r\n", "\n")
    lines = text.split("\n")
    tokens = get_block_parser().parse(text)
    fences = [(token.map, token.info) for token in tokens if token.type == "fence" and token.map]
    languages = {index: info.strip().lower() for (start, end), info in fences for index in range(start, end)}
    parent = posixpath.dirname(file.relative_path)
    directory = default_directory = "." if not parent or parent.startswith(".") or "skill" in parent else parent
    is_managed = False
    for index, line in enumerate(map(str.strip, lines)):
        is_managed = line == managed_block.BEGIN or (is_managed and line != managed_block.END)
        if is_managed or len(line) > 2000:
            continue
        if index not in languages:
            directory = default_directory
            for match in _SPAN_OR_LINK.finditer(line):
                if not _NEGATION.search(line[max(0, match.start() - 40) : match.start()]):
                    yield Mention(file, index + 1, line, match[1] or match[2], directory, False)
        elif languages[index] in _SHELL_LANGUAGES and not line.startswith(("```", "~~~")):
            command = _PROMPT_OR_COMMENT.sub("", line).strip()
            if change := _CHANGE_DIRECTORY.fullmatch(command):
                directory = posixpath.normpath(posixpath.join(directory, change[1]))
            elif command:
                yield Mention(file, index + 1, line, command, directory, True)
