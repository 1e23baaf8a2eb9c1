"""The slow twin of the reader of demos: it walks the Huffman tree bit by bit, and copies every snapshot.

`message` reads values and deltas, and `client` follows the game's client through the file.
"""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.oracles.demos.client import PlainClient
else:
    __getattr__, __dir__ = on_first_use(__name__)
