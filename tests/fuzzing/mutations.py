"""Ways to damage a file. Most keep its container sound, so that the damage reaches the checks behind it."""

import io
import json
import math
import re
import struct
import zipfile

import numpy as np

from verimove.maps import bsp

_EDGES = [
    sign * 2**bits + step for bits in (7, 8, 10, 15, 16, 20, 28, 31) for sign in (1, -1) for step in (-1, 0)
]
INTEGERS = [0, 0, 1, 1, -1, -1, -2, 2, 3, 5, 6, 31, 63, 64, 65, 129, 1022, *_EDGES]
FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, 1e-3, 1e-9, 1e-42, 1e-60, 1e4, -65536.0, 1e9, 3e38, -3e38, 1e59, 1e308]
FLOATS += [math.nan, math.inf, -math.inf]
_WORDS = [
    "",
    "x",
    "0x",
    "-",
    "1e",
    "true",
    "null",
    "[]",
    "{}",
    "[[1]]",
    '""',
    '"',
    "'",
    "\0",
    "\n",
    "\r",
    "é",
    "²",
]
_WORDS += ["9" * 5000, str(2**63), str(-(2**64)), "[" * 3000, '{"a":' * 3000, "\\", "~x", "2020-01-01", "1,5"]
_TOKEN = re.compile(r'"[^"\n]*"|[-+\w.]+')
_NUMBER = re.compile(r"(?<![\w.])-?\d[\d.]*(?:e-?\d+)?")


def times(rng):
    return range(rng.choice([1, 1, 1, 1, 2, 2, 3, 6]))


def number(rng, old):
    if isinstance(old, float):
        return rng.choice([rng.choice(FLOATS), -old, old * 10 ** rng.uniform(-3, 3), old + rng.gauss(0, 1)])
    return rng.choice([rng.choice(INTEGERS), old + rng.randint(-4, 4), old ^ 1 << rng.randrange(32)])


def raw(rng, data):
    data = bytearray(data)
    for _ in times(rng):
        size = len(data) + 1  # headers and directories lie at the ends
        at = rng.choice([rng.randrange(size), rng.randrange(160) % size, ~rng.randrange(160) % size])
        match rng.randrange(8):
            case 0:
                del data[at : rng.choice([size, at + rng.randrange(9)])]
            case 1:
                data[at:at] = data[rng.randrange(size) :][: rng.randrange(40)]
            case 2 | 3 | 4:
                data[at : at + 1] = rng.randbytes(1)
            case _:
                at -= at % rng.choice([1, 4, 4])
                word = number(rng, int.from_bytes(data[at : at + 4], "little"))
                data[at : at + 4] = struct.pack("<I", word % 2**32)
    return bytes(data)


def text(rng, data):
    whole = data.decode(errors="replace")
    for _ in times(rng):
        whole = rng.choice([_line, _token, _token, _numeral, _numeral, _numeral])(rng, whole)
    return whole.encode()


def _line(rng, whole):
    lines = whole.split("\n")
    at = rng.randrange(len(lines))
    lines[at : at + rng.randrange(3)] = lines[rng.randrange(len(lines)) :][: rng.randrange(6)]
    return "\n".join(lines)


def _token(rng, whole):
    tokens = _TOKEN.findall(whole) or [""]
    return _replace(rng, whole, _TOKEN, lambda old: rng.choice(rng.choice([tokens, _WORDS, [f'"{old}"']])))


def _numeral(rng, whole):
    def change(old):
        return str(number(rng, int(old[:20]) if old.lstrip("-").isdigit() and rng.random() < 0.8 else 1.0))

    return _replace(rng, whole, _NUMBER, change)


def _replace(rng, whole, pattern, change):
    found = pattern.search(whole, rng.randrange(len(whole) + 1)) or pattern.search(whole)
    return whole[: found.start()] + change(found[0]) + whole[found.end() :] if found else whole


def values(rng, array):
    """Changes one number, one row or all of an array in place."""
    while array.dtype.names:
        array = array[rng.choice(array.dtype.names)]
    if not array.size or array.dtype.kind not in "biuf":
        return
    flat = (
        rng.choice(np.flatnonzero(array)) if array.any() and rng.random() < 0.5 else rng.randrange(array.size)
    )
    at = np.unravel_index(flat, array.shape)
    new = rng.choice([number(rng, array[at].item())] * 3 + [array.flat[rng.randrange(array.size)]])
    with np.errstate(all="ignore"):
        array[rng.choice([at] * 8 + [at[:-1], ...])] = np.array(new).astype(array.dtype)


def lumps(rng, data):
    parts = {name: lump.copy() for name, lump in vars(bsp.read(data)).items()}
    for _ in times(rng):
        name = rng.choice([*parts, "planes", "planes", "vertices"])
        if name == "entities":
            parts[name] = np.array(bytearray(text(rng, parts[name].tobytes())))
        elif rng.random() < 0.05:
            parts[name] = _resized(rng, parts[name])
        else:
            values(rng, parts[name])
    return _with_visibility(rng, bsp.Bsp(**parts).to_bytes())


def _with_visibility(rng, data):
    """The builder writes none."""
    if rng.random() < 0.7:
        return data
    rows, width = rng.choice([(1, 1), (1, 0), (8, 1), (64, 8), (64, 1), (2**31 - 1, 0), (0, 2**31 - 1)])
    lump = struct.pack("<ii", rows, width) + rng.randbytes(rows * width)
    return data[:136] + struct.pack("<ii", len(data), len(lump)) + data[144:] + lump


def _resized(rng, array):
    axis = rng.randrange(array.ndim)
    rows = np.arange(array.shape[axis])
    return array.take(
        rng.choice([rows[:0], rows[:1], rows[1:], rows[::-1], np.append(rows, rows[-1:])]), axis
    )


def _array(rng, name, array):
    if name == "header":
        return np.array(bytearray(text(rng, array.tobytes())))
    if array.dtype.kind == "U" and array.size:
        texts = array.ravel().tolist()
        at = rng.randrange(len(texts))
        texts[at] = text(rng, texts[at].encode()).decode()
        return np.array(texts).reshape(array.shape)
    if (chance := rng.random()) < 0.1 and array.ndim:
        return _resized(rng, array)
    if chance < 0.15:
        return rng.choice([array[None], array.ravel(), array.T, np.array(array, order="F"), np.array(7)])
    if chance < 0.22:
        kind = rng.choice(
            ["?", "u1", ">i4", "<u4", "<i8", "<u8", "<f2", ">f8", "c8", "U3", "S3", "V4", "M8[s]"]
        )
        return np.zeros(array.shape, kind) if kind[0] in "cUSVM" else _cast(array, kind)
    values(rng, array)
    return array


def _cast(array, kind):
    with np.errstate(all="ignore"):
        return array.astype(kind) if array.dtype.kind in "biuf" else array


def arrays(rng, data, change=_array):
    parts = dict(np.load(io.BytesIO(data)))
    for _ in times(rng):
        name = rng.choice([name for name, each in parts.items() if each.size or rng.random() < 0.1])
        if rng.random() < 0.03:
            parts[rng.choice([*parts, f"x_{name}", f"{name}_known"])] = parts.pop(name)
        else:
            parts[name] = change(rng, name, parts[name])
    np.savez(stream := io.BytesIO(), **parts)
    return stream.getvalue()


def members(rng, data):
    """Damages a zip's member or its name, and keeps the checksums right."""
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(stream := io.BytesIO(), "w") as new:
        chosen = rng.choice(old.namelist())
        for name in old.namelist():
            content = old.read(name)
            if name == chosen and name.endswith(".npy"):
                head, rest = content[10:].split(b"\n", 1)
                head = text(rng, head) + b"\n"
                content = content[:8] + struct.pack("<H", len(head) % 2**16) + head + rest
            elif name == chosen and rng.random() < 0.5:
                name = text(rng, name.encode()).decode()[:999] + " " * rng.randrange(2) or "x"
            elif name == chosen:
                content = raw(rng, content)
            new.writestr(
                zipfile.ZipInfo(name), content, rng.choice([zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
            )
    return stream.getvalue()


def directory(rng, data):
    """Changes a field of one of a zip's headers."""
    at = rng.choice(
        [each.end() for each in re.finditer(rb"PK(\x01\x02|\x03\x04|\x05\x06)", data)]
    ) + rng.randrange(0, 42, 2)
    size = rng.choice([2, 4])
    word = number(rng, int.from_bytes(data[at : at + size], "little")) % 256**size
    return data[:at] + word.to_bytes(size, "little") + data[at + size :]


def message(rng, data):
    """Changes, repeats, drops or renumbers a message of a demo, and keeps the lengths right."""
    is_urban_terror = data[4:9] == b"4.3.4"
    head = offset = 21 if is_urban_terror else 0
    messages = []
    while (fields := struct.unpack_from("<ii", data, offset))[1] > 0:
        messages.append((fields[0], data[offset + 8 : offset + 8 + fields[1]]))
        offset += fields[1] + (12 if is_urban_terror else 8)
    for _ in times(rng):
        sequence, body = messages[at := rng.randrange(len(messages))]
        match rng.randrange(8):
            case 0:
                messages.insert(rng.randrange(len(messages)), (sequence, body))
            case 1:
                messages[at:] = messages[at + 1 :] or messages[at:]
            case 2:
                messages[at] = (number(rng, sequence) + 2**31) % 2**32 - 2**31, body
            case 3:
                filler = rng.choice([rng.randbytes(16384), rng.randbytes(rng.randint(1, 3)) * 16384])
                messages[at] = (
                    sequence,
                    (body[: rng.randrange(len(body))] + filler)[: rng.choice([99, 16384])],
                )
            case _:
                bits = int.from_bytes(body, "little") ^ 1 << rng.randrange(8 * len(body))
                messages[at] = sequence, bits.to_bytes(len(body), "little")
    parts = [data[:head]]
    for sequence, body in messages:
        length = struct.pack("<i", len(body))
        parts += [struct.pack("<i", sequence), length, body, length if is_urban_terror else b""]
    return b"".join(parts) + data[offset:]


def json_row(rng, data):
    rows = data.splitlines()
    row = json.loads(rows[at := rng.choice([0, rng.randrange(len(rows))])])
    for _ in times(rng):
        key = rng.choice(list(row))
        row[key] = rng.choice(
            [rng.choice(INTEGERS), rng.choice(FLOATS[:-3]), rng.choice(_WORDS), None, [], {}, True]
        )
    return b"\n".join([*rows[:at], json.dumps(row).encode(), *rows[at + 1 :]])
