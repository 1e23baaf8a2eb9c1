"""Reading the plain rows of CSV and JSON Lines in machine code.

A kernel stops at a line that is not plain, and `text.py` leaves that to the standard library. Most cells are
the same as the one above, so only the changes are noted.
"""

from verimove.compiled import apart, entry, inline
from verimove.lowlevel.pointers import view
from verimove.lowlevel.structs import Double, Int64, Ptr, Struct, UInt8
from verimove.lowlevel.vectors import f32, to_bits
from verimove.recordings.tables.decimals import get_number

PART = 1024  # rows
ENOUGH_CHANGES = 1 << 19
INTEGERS, FLOATS, TEXTS, UNKNOWN = range(4)  # what a column holds
# A cell has one of these in its high word, and in its low word the number's bits or the text's index.
# UNREAD is a number that is no int32, in a column that is UNKNOWN and so most likely ignored.
EMPTY, NUMBER, TEXT, UNREAD = range(4)
_LOW_WORD = 0xFFFFFFFF
_STOP = -1  # in place of where something ends
_LONGEST_LINE = 1 << 17  # the csv module refuses a longer cell
_EXACT_DIGITS = 15
_DOUBT = 2.0**-48  # more than the relative error of get_number
_NEWLINE, _RETURN, _SPACE, _QUOTE, _HASH, _COMMA, _MINUS, _ZERO, _BACKSLASH = b'\n\r "#,-0\\'
_COLON, _BRACE, _END_BRACE, _BRACKET, _END_BRACKET = b":{}[]"


class Change(Struct):
    """From this row on, the column has this cell."""

    row: int
    column: int
    cell: Int64


class Span(Struct):
    start: int
    end: int


class Heading(Struct):
    """A column. In JSON Lines, `key` is where its key is in `names`, and `next` which last came after it."""

    kind: int
    key: Span
    next: int
    text: int  # the index of its latest text


class Scan(Struct):
    """`text` has whole lines up to `end`, and eight more bytes of any value."""

    text: Ptr[UInt8]
    end: Int64
    offset: Int64  # of the text in the file
    line: Int64  # how many lines are read
    rows: Int64
    most_rows: Int64
    separator: Int64  # 0 for JSON Lines
    point: Int64
    powers: Ptr[Double]
    names: Ptr[UInt8]  # the keys of JSON Lines, or the header of a CSV
    header_size: Int64
    columns: Int64
    headings: Ptr[Heading]  # with one more, which stands before the first key of a line
    cells: Ptr[Int64]  # of this row
    above: Ptr[Int64]
    lines: Ptr[Int64]  # for each row, its line's number
    ends: Ptr[Int64]  # and where that line ends in the file
    changes: Ptr[Change]
    change_count: Int64
    spans: Ptr[Span]  # of the texts that this call finds
    first_text: Int64
    text_count: Int64


class _Eight(Struct):
    bytes: Int64


@inline
def _same(one: Ptr[UInt8], other: Ptr[UInt8], size: int) -> bool:
    at = 0
    while size - at > 8:
        if view(_Eight, one + at).bytes != view(_Eight, other + at).bytes:
            return False
        at += 8
    return (view(_Eight, one + at).bytes ^ view(_Eight, other + at).bytes) << 8 * (8 - size + at) == 0


@inline
def _ends_line(byte: int) -> bool:
    return (byte == _NEWLINE) | (byte == _RETURN)


@inline
def _past_spaces(text: Ptr[UInt8], at: int) -> int:
    while text[at] == _SPACE:
        at += 1
    return at


@inline
def _number(scan: Scan, at: int, kind: int) -> tuple[int, int]:
    """Where it ends, and its cell. That is EMPTY unless it is sure to be what Python would make of it."""
    end, value = get_number(scan.text, at, scan.point, scan.powers)
    if value != value or kind == TEXTS:
        return end, EMPTY
    if kind == FLOATS:
        bits = to_bits(f32(value * (1 - _DOUBT)))
        return end, NUMBER << 32 | bits & _LOW_WORD if bits == to_bits(f32(value * (1 + _DOUBT))) else EMPTY
    if end - at <= _EXACT_DIGITS and abs(value) < 2.0**31 and value == int(value):
        return end, NUMBER << 32 | int(value) & _LOW_WORD
    return end, UNREAD << 32 if kind == UNKNOWN else EMPTY


@inline
def _text(scan: Scan, column: int, start: int, end: int) -> int:
    heading = scan.headings[column]
    text = scan.text
    if heading.text >= scan.first_text:
        latest = scan.spans[heading.text - scan.first_text]
        if latest.end - latest.start == end - start and _same(text + latest.start, text + start, end - start):
            return TEXT << 32 | heading.text
    span = scan.spans[scan.text_count - scan.first_text]
    span.start = start
    span.end = end
    heading.text = scan.text_count
    scan.text_count += 1
    return TEXT << 32 | heading.text


@inline
def _add_row(scan: Scan, end: int) -> None:
    cells = scan.cells
    above = scan.above
    count = scan.change_count
    row = scan.rows
    for column in range(scan.columns):
        cell = cells[column]
        if cell != above[column]:
            change = scan.changes[count]
            change.row = row
            change.column = column
            change.cell = cell
            above[column] = cell
            count += 1
    scan.lines[row], scan.ends[row] = scan.line + 1, scan.offset + end
    scan.rows = row + 1
    scan.change_count = count
    if count >= ENOUGH_CHANGES:  # there is room to finish this part
        scan.most_rows = row - row % PART + PART


@inline
def _finish_line(scan: Scan, end: int, is_row: bool) -> int:
    """Say where the next starts."""
    at = end + 1 + (scan.text[end] == _RETURN and scan.text[end + 1] == _NEWLINE)
    if is_row:
        _add_row(scan, at)
    scan.line += 1
    return at


@inline
def _clear_row(scan: Scan) -> None:
    cells = scan.cells
    for column in range(scan.columns):
        cells[column] = EMPTY


@apart
def _csv_text(scan: Scan, column: int, start: int) -> int:
    """Note the text, with any quotes, and say where it ends."""
    text = scan.text
    at = start
    if text[at] == _QUOTE:
        at += 1
        while text[at] != _QUOTE or text[at + 1] == _QUOTE:
            if text[at] == 0 or _ends_line(text[at]):
                return _STOP
            at += 1 + (text[at] == _QUOTE)
        at += 1
    else:
        while text[at] and text[at] != scan.separator and not _ends_line(text[at]):
            at += 1
    if column == 0 and text[start + (text[start] == _QUOTE)] == _HASH:
        return _STOP
    scan.cells[column] = _text(scan, column, start, at)
    return at


@inline
def _csv_cells(scan: Scan, at: int) -> tuple[int, bool]:
    """Where they end, and whether any is a number. Without one, the row may be blank or a header."""
    text = scan.text
    separator = scan.separator
    cells = scan.cells
    headings = scan.headings
    columns = scan.columns
    column = 0
    has_number = False
    while True:
        digit = text[at] - _ZERO
        if column >= columns:
            while text[at] == separator or text[at] == _SPACE:
                at += 1
            return at, has_number
        if 0 <= digit < 10 and text[at + 1] == separator and headings[column].kind == INTEGERS:
            cells[column] = NUMBER << 32 | digit
            has_number = True
            at = at + 1
        elif view(_Eight, text + at).bytes == separator * 0x0101010101010101:
            column = column + 7
            at = at + 7
        else:
            at = _past_spaces(text, at)
            quoted = text[at] == _QUOTE
            if quoted and text[at + 1] == _QUOTE and text[at + 2] != _QUOTE:
                at += 2
            elif text[at] != separator and not _ends_line(text[at]):
                end, cell = _number(scan, at + quoted, headings[column].kind)
                closed = not quoted or text[end] == _QUOTE
                if cell != EMPTY and closed:
                    end = end + 1 if quoted else _past_spaces(text, end)
                if cell != EMPTY and closed and (text[end] == separator or _ends_line(text[end])):
                    cells[column] = cell
                    has_number = True
                    at = end
                else:
                    at = _csv_text(scan, column, at)
                    if at == _STOP:
                        return at, False
        if text[at] != separator:
            return at, has_number
        column = column + 1
        at = at + 1


@inline
def _csv_filler(scan: Scan, start: int) -> int:
    """Where a comment, a blank row or another copy of the header ends."""
    text = scan.text
    size = scan.header_size
    at = start
    if at + size < scan.end and _same(text + at, scan.names, size):
        return at + size
    if text[at] == _HASH:
        while text[at] and text[at] != _QUOTE and not _ends_line(text[at]):
            at += 1
    while text[at] == scan.separator or text[at] == _SPACE:
        at += 1
    return at


@entry("the reader of CSV")
def scan_csv(scan: Scan) -> int:
    """Read lines until there are enough or one is not plain, and say where the next starts."""
    text = scan.text
    at = 0
    while at < scan.end and scan.rows < scan.most_rows:
        end = _csv_filler(scan, at)
        is_row = False
        if not _ends_line(text[end]):
            _clear_row(scan)
            end, is_row = _csv_cells(scan, at)
            if not is_row:
                break
        if not _ends_line(text[end]) or end - at >= _LONGEST_LINE:
            break
        at = _finish_line(scan, end, is_row)
    return at


@apart
def _json_text(scan: Scan, column: int, start: int) -> int:
    """Note a value for Python to check and decode, and say where it ends."""
    text = scan.text
    at = start
    depth = 0
    in_string = False
    while in_string or depth or not (text[at] == _COMMA or text[at] == _END_BRACE):
        byte = text[at]
        if _ends_line(byte):
            return _STOP
        if byte == _QUOTE:
            in_string = not in_string
        elif in_string:
            at += byte == _BACKSLASH and not _ends_line(text[at + 1])
        elif byte in (_BRACE, _BRACKET):
            depth += 1
        elif byte in (_END_BRACE, _END_BRACKET):
            depth -= 1
            if depth < 0:
                return _STOP
        at += 1
    if at == start:
        return _STOP
    scan.cells[column] = _text(scan, column, start, at)
    return at


@inline
def _has_key(text: Ptr[UInt8], names: Ptr[UInt8], key: Span) -> bool:
    """A key has no line end in it, so this stops within eight bytes of one."""
    return _same(text, names + key.start, key.end - key.start)


@inline
def _json_cells(scan: Scan, at: int) -> int:
    """Where the object ends that has its first key here."""
    text = scan.text
    names = scan.names
    cells = scan.cells
    headings = scan.headings
    columns = scan.columns
    before = headings[columns]
    while columns:
        column = before.next
        if not _has_key(text + at, names, headings[column].key):
            column = 0
            while not _has_key(text + at, names, headings[column].key):
                column += 1
                if column == columns:
                    return _STOP
            before.next = column
        before = headings[column]
        at = _past_spaces(text, at + before.key.end - before.key.start)
        if text[at] != _COLON:
            return _STOP
        at = _past_spaces(text, at + 1)
        if 0 <= text[at] - _ZERO < 10 and text[at + 1] == _COMMA and before.kind == INTEGERS:
            cells[column] = NUMBER << 32 | text[at] - _ZERO
            at = at + 1
        else:
            end, cell = _number(scan, at, before.kind)
            first = at + (text[at] == _MINUS)
            padded = text[first] == _ZERO and 0 <= text[first + 1] - _ZERO < 10
            if cell != EMPTY and not padded:
                cells[column], at = cell, _past_spaces(text, end)
            else:
                at = _json_text(scan, column, at)
            if at == _STOP or text[at] != _COMMA:
                return at + 1 if at != _STOP and text[at] == _END_BRACE else _STOP
        at = _past_spaces(text, at + 1)
    return _STOP


@entry("the reader of JSON Lines")
def scan_json(scan: Scan) -> int:
    """The same. A line with a key that has no column is not plain."""
    text = scan.text
    at = 0
    while at < scan.end and scan.rows < scan.most_rows:
        end = _past_spaces(text, at)
        is_row = text[end] == _BRACE
        if is_row:
            _clear_row(scan)
            end = _json_cells(scan, _past_spaces(text, end + 1))
            if end == _STOP:
                break
            end = _past_spaces(text, end)
        if not _ends_line(text[end]):
            break
        at = _finish_line(scan, end, is_row)
    return at


@entry("the sorter of cells")
def by_column(
    changes: Ptr[Change], count: int, places: Ptr[Int64], rows: Ptr[int], cells: Ptr[Int64]
) -> None:
    """Each column has a change. `places` has a zero for each and two more, and gets where each starts."""
    for index in range(count):
        places[changes[index].column + 2] += 1
    column = 2
    while places[column] < count:
        places[column + 1] += places[column]
        column += 1
    for index in range(count):
        change = changes[index]
        at = places[change.column + 1]
        rows[at] = change.row
        cells[at] = change.cell
        places[change.column + 1] = at + 1
