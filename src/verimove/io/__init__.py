"""Files: archives, documents, arrays, game folders, atomic writes and the cache."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.io import cache
    from verimove.io.archives import damage_in, inflate, open_zip
    from verimove.io.documents import parse_toml
    from verimove.io.files import StrPath, check_writable, drafting, read_text, refuse_utf16, replacing, sync
    from verimove.io.game_folders import (
        PK3,
        Finder,
        Found,
        given_files,
        is_pk3dir,
        members_of,
        paks_in,
        read_file,
        say_skipped,
        skipping,
    )
    from verimove.io.npz import MAX_BYTES, Arrays
else:
    __getattr__, __dir__ = on_first_use(__name__)
