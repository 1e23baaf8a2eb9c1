"""The arrays of an .npz file, each checked for type and shape as it is taken."""

from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from verimove.arguments import Array
from verimove.errors import BadInput
from verimove.io.archives import check_inflation, open_zip

MAX_BYTES = 4 << 30  # inflated
_ENCODINGS = {"<U": "utf-32-le", ">U": "utf-32-be", "|S": "latin-1"}


class Arrays(dict[str, Array]):
    """An .npz file's arrays, by name. Each method raises BadInput for one that is missing or does not fit."""

    kind: str  # what the file should be, for messages

    @classmethod
    def read(cls, path: Path, kind: str) -> "Arrays":
        """Read a file, without pickles. `kind` says what it should be, for messages."""
        arrays = cls()
        arrays.kind = kind
        with open_zip(path, f"{kind} (.npz) file") as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            check_inflation(members, MAX_BYTES)
            for member in members:
                with archive.open(member) as stream, np.errstate(all="ignore"):  # a shape may overflow
                    array = np.lib.format.read_array(stream, allow_pickle=False)
                arrays[member.filename.removesuffix(".npy")] = array
        return arrays

    def take(self, name: str, dtype: DTypeLike, *shape: int | None) -> Array:
        """The array as `dtype`, if that changes no value. None in the shape allows any length."""
        if name not in self:
            raise BadInput(f"the {self.kind} has no array named {name}")
        array = self[name]
        wanted = np.dtype(dtype)
        lengths_fit = all(length in (None, size) for length, size in zip(shape, array.shape, strict=False))
        if array.ndim != len(shape) or not lengths_fit:
            raise BadInput(f"{name} has the shape {array.shape}, not {str(shape).replace('None', 'n')}")
        if array.dtype == wanted:
            return array
        if array.dtype.kind in "biuf":
            with np.errstate(all="ignore"):
                converted = array.astype(wanted)
            is_unsigned_word = array.dtype.str[1:] == "u4" and wanted.str[1:] == "i4"  # in any byte order
            if is_unsigned_word or np.array_equal(converted, array, equal_nan=True):
                return converted
        raise BadInput(f"{name} holds {array.dtype} values that are not exactly {wanted}")

    def text(self, name: str, default: str | None = None) -> str:
        """The one string in an array, or the default if there is no such array."""
        if name not in self and default is not None:
            return default
        if name not in self or self[name].dtype.kind not in "US" or self[name].size != 1:
            raise BadInput(f"the {self.kind} has no text named {name}")
        return _decoded(self[name])

    def texts(self, name: str, most: int) -> list[str]:
        """The strings in an array, of which there may be at `most` so many."""
        array = self.get(name)
        if array is None or array.ndim != 1 or (array.size and array.dtype.kind not in "US"):
            raise BadInput(f"the {self.kind} has no list of texts named {name}")
        if len(array) > most:
            raise BadInput(f"the {len(array):,} texts of {name} are past the limit of {most:,}")
        return [_decoded(array[index : index + 1]) for index in range(len(array))]


def _decoded(text: Array) -> str:
    return text.tobytes().decode(_ENCODINGS[text.dtype.str[:2]], "replace").rstrip("\0")
