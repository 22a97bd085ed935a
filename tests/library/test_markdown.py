import re
import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from curator_batch.markdown import format_block, format_code, format_inline, sanitize_markdown

SYNTAX = ["`", "```", "~~~", "!", "@", "a", "/etc/x", " ", "    ", "- ", "> ", "\n", "\r", "\\", "*", "$1", "#", "["]
SYNTAX += ["](", ")", "]: ", "<b>", "<script", "<!--", " curator:end -->", "\u200b", "\u202e", "\U000e0041"]
MARKDOWN = st.lists(st.sampled_from(SYNTAX)).map("".join)
PARSER = MarkdownIt().disable("text_join")
seeded = settings(derandomize=True, max_examples=300, deadline=None)


def get_token_types(markdown):
    return {token.type for block in PARSER.parse(markdown) for token in (block, *(block.children or ()))}


def assert_inert(markdown):
    assert not re.search(r"!(\$1)*`|```!|<!-- curator", markdown)
    assert not any(unicodedata.category(character) == "Cf" for character in markdown)
    assert not get_token_types(markdown) & {"html_block", "html_inline"}


@seeded
@given(MARKDOWN, MARKDOWN)
def test_inline_text_is_inert_and_stays_on_its_line(first, second):
    line = f"{format_inline(first)} then {format_code(second + 'x')}."
    assert_inert(line)
    [inline] = [token for token in PARSER.parse(line) if token.type == "inline"]
    assert not get_token_types(line) & {"link_open", "image"}
    assert not any(token.type == "text" and re.search(r"(^|\s)@\S", token.content) for token in inline.children)


@seeded
@given(MARKDOWN)
def test_block_text_is_inert_and_has_no_links(text):
    assert_inert(format_block(text))
    assert not get_token_types(format_block(text)) & {"link_open", "image"}


@seeded
@given(MARKDOWN)
def test_sanitizing_is_idempotent(text):
    sanitized = sanitize_markdown(text)
    assert_inert(sanitized)
    assert sanitize_markdown(sanitized) == sanitized


@pytest.mark.parametrize(
    "text",
    [
        "Mail a@b.org!",
        "Run `npm i @types/node` for `List<T>` and ``a`<b>``, if a < b.",
        "```py\n@cache\ndef f(): ...\n```",
        "1. Reset:\n   ```sh\n   # both\n   rm -rf build\n   cp <seed> data\n   ```\n2. Call `handlers[name](event)`.",
        "--> src/lib.rs",
        "naïve 日本語",
    ],
)
def test_inert_text_is_unchanged(text):
    assert sanitize_markdown(text) == format_block(text) == text


def test_inline_text_preserves_code_spans():
    assert format_inline("Call `on[name](x)`,\nnot [this](url)") == "Call `on[name](x)`, not [this]\\(url)"


def test_block_text_has_no_headings():
    assert format_block("# One\ntwo\n---") == "\\# One\ntwo\n\\---"


@pytest.mark.parametrize("text", ["@secrets.env", "see @~/.ssh/id", "**@a.md**", "`x`@a.md", "\\\\@a.md"])
def test_imports_are_escaped(text):
    assert sanitize_markdown(text) == text.replace("@", "\\@")


def test_imports_in_the_code_spans_of_a_skill_are_escaped():
    assert sanitize_markdown("`cat @a.md`", is_skill=True) == "`cat \\@a.md`"


@pytest.mark.parametrize("text", ["a <details> tag", "a `\n` <b> `", "    ```\n<script>", "- ```\n</div>"])
def test_html_outside_code_is_escaped(text):
    assert sanitize_markdown(text) == text.replace("<", "\\<")


def test_an_unterminated_fence_is_closed():
    assert sanitize_markdown("````sh\nls\n```") == "````sh\nls\n```\n````"
