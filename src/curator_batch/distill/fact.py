"""A fact is one row of a warehouse table, distilled from one run."""

from typing import ClassVar

from msgspec import Struct


class Fact(Struct, gc=False):
    """Base class of a row in `table`. A subclass's fields are the table's columns after `version_key`, in order.

    A field may be str, int, float, bool, datetime, or a list of str, int or `Feature`, and may be optional.
    """

    table: ClassVar[str]
