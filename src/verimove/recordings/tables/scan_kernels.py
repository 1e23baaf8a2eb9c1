"""The fast path for reading CSV and JSON Lines: kernels that parse simple lines.

A kernel stops at a line that it cannot be sure of reading as Python would, and `text.py` gives that line's
row group to the standard library. Most cells are the same as the one above, so only the changes are stored.

A cell is an int64. Its high word is a tag, and its low word the bits of a number or the index of a text.
A function that parses something at a position returns the position where it ends, or _GIVE_UP.
"""

import numpy as np

from verimove.compiled import apart, entry, inline
from verimove.lowlevel.pointers import view
from verimove.lowlevel.structs import Double, Int64, Ptr, Struct, UInt8
from verimove.lowlevel.vectors import f32, f64, to_bits

GROUP_ROWS = 1024  # the rows of a file are read in groups of so many, each on one path or the other
MAX_CHANGES = 1 << 19  # once there are so many, the scan ends with its row group
INTEGER_COLUMN, FLOAT_COLUMN, TEXT_COLUMN, UNKNOWN_COLUMN = range(4)
# The tags of cells. NOT_INT32 is a number in an unknown column, which will most likely be ignored.
EMPTY, NUMBER, TEXT, NOT_INT32 = range(4)
_TAG_SHIFT = 32
_LOW_WORD = 0xFFFFFFFF
_EVERY_BYTE = 0x0101010101010101
_GIVE_UP = -1
_MAX_CSV_LINE = 1 << 17  # the csv module refuses a longer cell
_EXACT_DIGITS = 15  # a decimal of so many characters is parsed exactly enough to tell if it is whole
_PARSE_ERROR = 2.0**-48  # more than the relative error of parse_decimal
_FULL_MANTISSA = 10**17  # another digit might overflow it
_MAX_POWER = 80
POWERS_OF_TEN = np.array([float(f"1e{power}") for power in range(_MAX_POWER + 1)])
_LOWER_CASE_BIT = 0x20
_NEWLINE, _RETURN, _SPACE, _QUOTE, _HASH, _COMMA, _BACKSLASH = b'\n\r "#,\\'
_MINUS, _PLUS, _ZERO, _LETTER_E = b"-+0e"
_COLON, _BRACE, _END_BRACE, _BRACKET, _END_BRACKET = b":{}[]"


class CellChange(Struct):
    """From this row on, the column has this cell."""

    row: int
    column: int
    cell: Int64


class ByteRange(Struct):
    """The bytes from `start` to just before `end`."""

    start: int
    end: int


class ColumnState(Struct):
    """What the scan knows of one column."""

    kind: int  # INTEGER_COLUMN or the like
    key: ByteRange  # in JSON Lines, where its key is in `names`
    next: int  # in JSON Lines, the column that last came after it, which is tried first
    last_text: int  # the index of its latest text


class ScanState(Struct):
    """The input, the output and the progress of a scan."""

    text: Ptr[UInt8]  # whole lines up to `end`, and eight more bytes of any value
    end: Int64
    offset: Int64  # of the text in the file
    line: Int64  # how many lines have been read
    rows: Int64  # how many rows have been read
    max_rows: Int64
    separator: Int64  # 0 for JSON Lines
    decimal_mark: Int64
    powers: Ptr[Double]  # POWERS_OF_TEN
    names: Ptr[UInt8]  # the keys of JSON Lines, or the header of a CSV
    header_size: Int64
    column_count: Int64
    columns: Ptr[ColumnState]  # with one more, which stands before the first key of a line
    cells: Ptr[Int64]  # of this row
    cells_above: Ptr[Int64]
    row_lines: Ptr[Int64]  # for each row, its line's number
    row_ends: Ptr[Int64]  # and where that line ends in the file
    changes: Ptr[CellChange]
    change_count: Int64
    texts: Ptr[ByteRange]  # the cells that this call finds to be text
    first_text: Int64  # the index of the first of those
    text_count: Int64


class _EightBytes(Struct):
    value: Int64


@inline
def _eight_bytes(text: Ptr[UInt8]) -> int:
    return view(_EightBytes, text).value


@inline
def _same_bytes(one: Ptr[UInt8], other: Ptr[UInt8], size: int) -> bool:
    """Compare eight bytes at a time. The last shift drops those that are past the end."""
    at = 0
    while size - at > 8:
        if _eight_bytes(one + at) != _eight_bytes(other + at):
            return False
        at += 8
    return (_eight_bytes(one + at) ^ _eight_bytes(other + at)) << 8 * (8 - size + at) == 0


@inline
def _is_digit(byte: int) -> bool:
    return 0 <= byte - _ZERO < 10


@inline
def _ends_line(byte: int) -> bool:
    return (byte == _NEWLINE) | (byte == _RETURN)


@inline
def _skip_one(text: Ptr[UInt8], at: int, byte: int) -> int:
    return at + 1 if text[at] == byte else at


@inline
def _skip_spaces(text: Ptr[UInt8], at: int) -> int:
    while text[at] == _SPACE:
        at += 1
    return at


@inline
def _cell(tag: int, word: int) -> int:
    return tag << _TAG_SHIFT | word & _LOW_WORD


@inline
def times_power_of_ten(powers: Ptr[Double], value: float, power: int) -> float:
    """`value * 10**power`, with the power limited to the size of `powers`, which is POWERS_OF_TEN."""
    return value * powers[min(power, _MAX_POWER)] if power >= 0 else value / powers[min(-power, _MAX_POWER)]


@inline
def _parse_digits(text: Ptr[UInt8], at: int, number: int) -> tuple[int, int, int]:
    """Returns where the digits end, the number with them appended, and how many of them fitted in it."""
    used = 0
    while _is_digit(text[at]):
        if number < _FULL_MANTISSA:
            number = 10 * number + text[at] - _ZERO
            used += 1
        at += 1
    return at, number, used


@inline
def parse_decimal(text: Ptr[UInt8], at: int, decimal_mark: int, powers: Ptr[Double]) -> tuple[int, float]:
    """Returns where a decimal number ends, and its value, which is NaN if it is malformed.

    Within the range of a binary32, the value is right to a few of a double's last places.
    """
    sign = -1.0 if text[at] == _MINUS else 1.0
    first = _skip_one(text, at, _MINUS)
    at, mantissa, used = _parse_digits(text, first, 0)
    power = at - first - used
    valid = at > first
    if text[at] == decimal_mark:
        first = at + 1
        at, mantissa, used = _parse_digits(text, first, mantissa)
        power -= used
        valid = valid and at > first
    if text[at] | _LOWER_CASE_BIT == _LETTER_E:
        negative = text[at + 1] == _MINUS
        first = at + 2 if negative else _skip_one(text, at + 1, _PLUS)
        at, exponent, used = _parse_digits(text, first, 0)
        power = power - exponent if negative else power + exponent
        valid = valid and used > 0
    return at, sign * times_power_of_ten(powers, f64(mantissa), power) if valid else np.nan


@inline
def _number_cell(scan: ScanState, at: int, kind: int) -> tuple[int, int]:
    """Returns where a number ends, and its cell. That is EMPTY unless Python is sure to read the same."""
    end, value = parse_decimal(scan.text, at, scan.decimal_mark, scan.powers)
    if value != value or kind == TEXT_COLUMN:
        return end, EMPTY
    if kind == FLOAT_COLUMN:
        lower = to_bits(f32(value * (1 - _PARSE_ERROR)))
        upper = to_bits(f32(value * (1 + _PARSE_ERROR)))
        return end, _cell(NUMBER, lower) if lower == upper else EMPTY
    if end - at <= _EXACT_DIGITS and abs(value) < 2.0**31 and value == int(value):
        return end, _cell(NUMBER, int(value))
    return end, _cell(NOT_INT32, 0) if kind == UNKNOWN_COLUMN else EMPTY


@inline
def _text_cell(scan: ScanState, column: int, start: int, end: int) -> int:
    """The cell for a text that Python will decode. It keeps its index if it repeats the column's last."""
    state = scan.columns[column]
    text = scan.text
    if state.last_text >= scan.first_text:
        last = scan.texts[state.last_text - scan.first_text]
        if last.end - last.start == end - start and _same_bytes(text + last.start, text + start, end - start):
            return _cell(TEXT, state.last_text)
    new = scan.texts[scan.text_count - scan.first_text]
    new.start = start
    new.end = end
    state.last_text = scan.text_count
    scan.text_count += 1
    return _cell(TEXT, state.last_text)


@inline
def _add_row(scan: ScanState, end: int) -> None:
    """Store the cells that differ from the row above."""
    cells = scan.cells
    above = scan.cells_above
    count = scan.change_count
    row = scan.rows
    for column in range(scan.column_count):
        cell = cells[column]
        if cell != above[column]:
            change = scan.changes[count]
            change.row = row
            change.column = column
            change.cell = cell
            above[column] = cell
            count += 1
    scan.row_lines[row] = scan.line + 1
    scan.row_ends[row] = scan.offset + end
    scan.rows = row + 1
    scan.change_count = count
    if count >= MAX_CHANGES:  # the array has room to finish this row group
        scan.max_rows = row - row % GROUP_ROWS + GROUP_ROWS


@inline
def _finish_line(scan: ScanState, end: int, is_row: bool) -> int:
    """Returns where the next line starts."""
    at = end + 1
    if scan.text[end] == _RETURN:
        at = _skip_one(scan.text, at, _NEWLINE)
    if is_row:
        _add_row(scan, at)
    scan.line += 1
    return at


@inline
def _clear_row(scan: ScanState) -> None:
    cells = scan.cells
    for column in range(scan.column_count):
        cells[column] = EMPTY


@apart
def _csv_text(scan: ScanState, column: int, start: int) -> int:
    """Store a cell as text, with any quotes."""
    text = scan.text
    at = start
    if text[at] == _QUOTE:
        at += 1
        while text[at] != _QUOTE or text[at + 1] == _QUOTE:
            if text[at] == 0 or _ends_line(text[at]):
                return _GIVE_UP
            at += 2 if text[at] == _QUOTE else 1
        at += 1
    else:
        while text[at] and text[at] != scan.separator and not _ends_line(text[at]):
            at += 1
    if column == 0 and text[_skip_one(text, start, _QUOTE)] == _HASH:  # the row is a comment
        return _GIVE_UP
    scan.cells[column] = _text_cell(scan, column, start, at)
    return at


@inline
def _csv_cells(scan: ScanState, at: int) -> tuple[int, bool]:
    """Returns where a row ends, and whether it has a number. Without one, it may be blank or a header."""
    text = scan.text
    separator = scan.separator
    cells = scan.cells
    columns = scan.columns
    column_count = scan.column_count
    column = 0
    has_number = False
    while True:
        byte = text[at]
        if column >= column_count:
            while text[at] == separator or text[at] == _SPACE:
                at += 1
            return at, has_number
        if _is_digit(byte) and text[at + 1] == separator and columns[column].kind == INTEGER_COLUMN:
            cells[column] = _cell(NUMBER, byte - _ZERO)  # one digit is the commonest cell
            has_number = True
            at += 1
        elif _eight_bytes(text + at) == separator * _EVERY_BYTE:  # eight empty cells
            column += 7
            at += 7
        else:
            at = _skip_spaces(text, at)
            quoted = text[at] == _QUOTE
            if quoted and text[at + 1] == _QUOTE and text[at + 2] != _QUOTE:  # an empty cell in quotes
                at += 2
            elif text[at] != separator and not _ends_line(text[at]):
                end, cell = _number_cell(scan, _skip_one(text, at, _QUOTE), columns[column].kind)
                is_number = cell != EMPTY and (not quoted or text[end] == _QUOTE)
                if is_number:
                    end = end + 1 if quoted else _skip_spaces(text, end)
                if is_number and (text[end] == separator or _ends_line(text[end])):
                    cells[column] = cell
                    has_number = True
                    at = end
                else:
                    at = _csv_text(scan, column, at)
                    if at == _GIVE_UP:
                        return at, False
        if text[at] != separator:
            return at, has_number
        column += 1
        at += 1


@inline
def _skip_csv_filler(scan: ScanState, at: int) -> int:
    """Skip a comment, a blank row or another copy of the header."""
    text = scan.text
    size = scan.header_size
    if at + size < scan.end and _same_bytes(text + at, scan.names, size):
        return at + size
    if text[at] == _HASH:
        while text[at] and text[at] != _QUOTE and not _ends_line(text[at]):
            at += 1
    while text[at] == scan.separator or text[at] == _SPACE:
        at += 1
    return at


@entry("the reader of CSV")
def scan_csv(scan: ScanState) -> int:
    """Read lines until there are enough rows or a line is not simple. Returns where the next starts."""
    text = scan.text
    at = 0
    while at < scan.end and scan.rows < scan.max_rows:
        end = _skip_csv_filler(scan, at)
        is_row = False
        if not _ends_line(text[end]):
            _clear_row(scan)
            end, is_row = _csv_cells(scan, at)
            if not is_row:
                break
        if not _ends_line(text[end]) or end - at >= _MAX_CSV_LINE:
            break
        at = _finish_line(scan, end, is_row)
    return at


@apart
def _json_text(scan: ScanState, column: int, start: int) -> int:
    """Store a value as text, for Python to check and decode."""
    text = scan.text
    at = start
    depth = 0
    in_string = False
    while in_string or depth or not (text[at] == _COMMA or text[at] == _END_BRACE):
        byte = text[at]
        if _ends_line(byte):
            return _GIVE_UP
        if byte == _QUOTE:
            in_string = not in_string
        elif in_string:
            if byte == _BACKSLASH and not _ends_line(text[at + 1]):
                at += 1
        elif byte in (_BRACE, _BRACKET):
            depth += 1
        elif byte in (_END_BRACE, _END_BRACKET):
            depth -= 1
            if depth < 0:
                return _GIVE_UP
        at += 1
    if at == start:
        return _GIVE_UP
    scan.cells[column] = _text_cell(scan, column, start, at)
    return at


@inline
def _has_key(text: Ptr[UInt8], names: Ptr[UInt8], key: ByteRange) -> bool:
    """A key has no line end in it, so this reads at most eight bytes past the end of the line."""
    return _same_bytes(text, names + key.start, key.end - key.start)


@inline
def _json_cells(scan: ScanState, at: int) -> int:
    """Parse an object, from its first key to just past its closing brace."""
    text = scan.text
    names = scan.names
    cells = scan.cells
    columns = scan.columns
    column_count = scan.column_count
    state = columns[column_count]
    while column_count:
        column = state.next
        if not _has_key(text + at, names, columns[column].key):
            column = 0
            while not _has_key(text + at, names, columns[column].key):
                column += 1
                if column == column_count:
                    return _GIVE_UP
            state.next = column
        state = columns[column]
        at = _skip_spaces(text, at + state.key.end - state.key.start)
        if text[at] != _COLON:
            return _GIVE_UP
        at = _skip_spaces(text, at + 1)
        if _is_digit(text[at]) and text[at + 1] == _COMMA and state.kind == INTEGER_COLUMN:
            cells[column] = _cell(NUMBER, text[at] - _ZERO)
            at += 1
        else:
            end, cell = _number_cell(scan, at, state.kind)
            first = _skip_one(text, at, _MINUS)
            leading_zero = text[first] == _ZERO and _is_digit(text[first + 1])  # which JSON forbids
            if cell != EMPTY and not leading_zero:
                cells[column] = cell
                at = _skip_spaces(text, end)
            else:
                at = _json_text(scan, column, at)
            if at == _GIVE_UP or text[at] != _COMMA:
                return at + 1 if at != _GIVE_UP and text[at] == _END_BRACE else _GIVE_UP
        at = _skip_spaces(text, at + 1)
    return _GIVE_UP


@entry("the reader of JSON Lines")
def scan_json(scan: ScanState) -> int:
    """As `scan_csv`. A line is not simple if it has a key that has no column yet."""
    text = scan.text
    at = 0
    while at < scan.end and scan.rows < scan.max_rows:
        end = _skip_spaces(text, at)
        is_row = text[end] == _BRACE
        if is_row:
            _clear_row(scan)
            end = _json_cells(scan, _skip_spaces(text, end + 1))
            if end == _GIVE_UP:
                break
            end = _skip_spaces(text, end)
        if not _ends_line(text[end]):
            break
        at = _finish_line(scan, end, is_row)
    return at


@entry("the sorter of cells")
def sort_by_column(
    changes: Ptr[CellChange], count: int, starts: Ptr[Int64], rows: Ptr[int], cells: Ptr[Int64]
) -> None:
    """Sort the changes into `rows` and `cells` by a counting sort. Every column has at least one change.

    `starts` comes with a zero for each column and two more, and is left with where each column starts.
    """
    for index in range(count):
        starts[changes[index].column + 2] += 1
    column = 2
    while starts[column] < count:
        starts[column + 1] += starts[column]
        column += 1
    for index in range(count):
        change = changes[index]
        at = starts[change.column + 1]
        rows[at] = change.row
        cells[at] = change.cell
        starts[change.column + 1] = at + 1
