"""Recordings as plain tables, which any language can read and write. docs/formats.md describes them.

`text` and `parquet` read a file as row groups, and `from_table` makes those into a recording's arrays.
`to_table` goes the other way.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.recordings.tables.columns import heading_key, number_of
    from verimove.recordings.tables.scan_kernels import POWERS_OF_TEN, parse_decimal, times_power_of_ten
else:
    __getattr__, __dir__ = on_first_use(__name__)
