"""Files: archives, documents, arrays, game folders, atomic writes and the cache."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.io import cache
    from verimove.io.archives import PK3, damage_in, inflate, members_of, open_zip
    from verimove.io.documents import parse_toml, read_file, read_text, refuse_utf16
    from verimove.io.files import StrPath, check_writable, drafting, replacing, sync
    from verimove.io.game_folders import Finder, Found, given_files, is_pk3dir, paks_in, say_skipped, skipping
    from verimove.io.npz import MAX_BYTES, Arrays
else:
    __getattr__, __dir__ = on_first_use(__name__)
