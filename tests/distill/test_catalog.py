"""Each entry of the catalog is checked against its own examples."""

import pytest

from curator_batch.distill.causes.extraction import extract_cause
from curator_batch.distill.causes.matching import load_entries, load_families
from tests.distill.cause_helpers import get_cause
from tests.logs import shell


def format_entry_id(entry):
    return f"{entry.family}: {entry.name or entry.examples[0][:30]}"


@pytest.mark.parametrize("entry", load_entries(), ids=format_entry_id)
def test_examples_get_the_entry_that_lists_them(entry):
    assert entry.family in load_families()
    assert entry.examples
    for example in entry.examples:
        assert extract_cause(example, is_log=True).entry == entry


@pytest.mark.parametrize("entry", [entry for entry in load_entries() if entry.subjects], ids=format_entry_id)
def test_expected_subjects_are_extracted_from_catalog_examples(entry):
    command = "" if load_families()[entry.family].subject == "step" else "./task"
    actual = [get_cause(shell(command, example, 1)) for example in entry.examples]
    assert [item.subject or "" for item in actual] == list(entry.subjects)


def test_entry_with_a_subject_group_lists_example_subjects():
    assert [
        format_entry_id(entry) for entry in load_entries() if "<subject>" in entry.pattern and not entry.subjects
    ] == []
