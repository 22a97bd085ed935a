"""The managed block: the part of a Markdown file that export maintains.

Each item is a list entry whose marker has its proposal id and a checksum, so the file itself shows manual edits.
"""

import hashlib
import re
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from curator_batch.errors import CuratorError

BEGIN, END = "<!-- curator:begin -->", "<!-- curator:end -->"
HEADING = "## Lessons from earlier runs"

_DELIMITER = re.compile(rf"(?m)^({BEGIN}|{END})[ \t]*(?:\r?\n|\Z)")
_LIST_ENTRY_START = re.compile(r"(?m)^(?=\S)")
_MARKER = re.compile(r" ?<!-- curator:(\w+):(\w+) -->")
_FORMAT_1_MARKER = re.compile(r"(?m)^<!-- curator:item (\w+) (\w+) -->\n")


@dataclass(frozen=True)
class Item:
    text: str
    checksum: str

    @property
    def is_edited(self) -> bool:
        return self.checksum != compute_checksum(self.text)


@dataclass
class Document:
    """A Markdown file: the user's text before and after the block, and the block's items by proposal id."""

    head: str
    items: dict[str, Item] = field(default_factory=dict)
    tail: str = ""

    @property
    def user_text(self) -> str:
        return self.head + self.tail

    def update_items(self, texts: Mapping[str, str], is_owned: Callable[[str], bool]) -> list[str]:
        """Replace the items with `texts`, keeping edited items and those that fail `is_owned`. Return edited ids."""
        kept = {key: item for key, item in self.items.items() if item.is_edited or not is_owned(key)}
        self.items = {key: Item(text, compute_checksum(text)) for key, text in texts.items()} | kept
        return [key for key, item in kept.items() if item.is_edited]

    def __str__(self) -> str:
        if not self.items:
            return self.user_text
        separator = "" if not self.head else "\n" if self.head.endswith("\n") else "\n\n"
        entries = "\n".join(_render_item(key, item) for key, item in self.items.items())
        block = f"{separator}{BEGIN}\n{HEADING}\n\n{entries}\n{END}\n"
        return self.head + (block.replace("\n", "\r\n") if "\r\n" in self.user_text else block) + self.tail


def parse_document(text: str, location: object) -> Document:
    """Parse `text` into a Document, moving user text inside the managed block below it. Errors name `location`."""
    delimiters = list(_DELIMITER.finditer(text))
    if not delimiters:
        return Document(text)
    if [delimiter[1] for delimiter in delimiters] != [BEGIN, END]:
        raise CuratorError(f"{location}: expected one line {BEGIN} followed by one line {END}; fix or remove them")
    begin, end = delimiters
    content = text[begin.end() : end.start()].replace("\r\n", "\n").replace(HEADING, "", 1)
    items, added_text = dict[str, Item](), ""
    for key, checksum, entry in _split_entries(content):
        item_text = _find_checksummed_prefix(entry, checksum) if key and key not in items else ""
        if item_text:
            items[key] = Item(item_text.strip(), checksum)
        added_text += entry[len(item_text) :].lstrip("\n")
    tail = (f"\n{added_text.strip()}\n" if added_text.strip() else "") + text[end.end() :]
    return Document(re.sub(r"(?<=\n)\r?\n\Z", "", text[: begin.start()]), items, tail)


def compute_checksum(text: str) -> str:
    """Return a checksum of `text` that ignores whitespace, because formatters change it."""
    return hashlib.sha256("".join(text.split()).encode(errors="replace")).hexdigest()[:8]


def _render_item(key: str, item: Item) -> str:
    first_line, newline, rest = item.text.partition("\n")
    return f"- {first_line} <!-- curator:{key}:{item.checksum} -->{newline}{textwrap.indent(rest, '  ')}"


def _split_entries(content: str) -> Iterator[tuple[str, str, str]]:
    """Yield the proposal id, checksum and text of each entry in `content`. Unmarked entries have only a text."""
    preamble, *parts = _FORMAT_1_MARKER.split(content)
    for entry in _LIST_ENTRY_START.split(preamble):
        if marker := _MARKER.search(entry):
            yield marker[1], marker[2], re.sub(r"(?m)\A[-*+] +|^  ", "", _MARKER.sub("", entry))
        else:
            yield "", "", entry
    yield from zip(parts[::3], parts[1::3], parts[2::3], strict=True)


def _find_checksummed_prefix(text: str, checksum: str) -> str:
    """Return the leading lines of `text` that match `checksum`, or all of `text` if none do."""
    digest, length = hashlib.sha256(), 0
    for line in text.splitlines(keepends=True):
        digest.update("".join(line.split()).encode(errors="replace"))
        length += len(line)
        if digest.hexdigest().startswith(checksum):
            return text[:length]
    return text
