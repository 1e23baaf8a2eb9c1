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
        if array.ndim != len(shape) or any(
            n not in (None, size) for n, size in zip(shape, array.shape, strict=True)
        ):
            raise BadInput(f"{name} has the shape {array.shape}, not {str(shape).replace('None', 'n')}")
        if array.dtype == wanted:
            return array
        if array.dtype.kind in "biuf":
            with np.errstate(all="ignore"):
                converted = array.astype(wanted)
            unsigned_word = (
                array.dtype.kind == "u" and array.itemsize == wanted.itemsize == 4 and wanted.kind == "i"
            )
            if unsigned_word or np.array_equal(converted, array, equal_nan=True):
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
        if (
            name not in self
            or self[name].ndim != 1
            or (self[name].size and self[name].dtype.kind not in "US")
        ):
            raise BadInput(f"the {self.kind} has no list of texts named {name}")
        if (count := len(self[name])) > most:
            raise BadInput(f"the {count:,} texts of {name} are past the limit of {most:,}")
        return [_decoded(self[name][index : index + 1]) for index in range(count)]


def _decoded(text: Array) -> str:
    return text.tobytes().decode(_ENCODINGS[text.dtype.str[:2]], "replace").rstrip("\0")
