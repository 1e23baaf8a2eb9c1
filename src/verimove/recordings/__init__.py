"""Recordings: their formats, and replaying and comparing them. Users reach these through `verify`."""

from typing import TYPE_CHECKING

from verimove.lazy import on_first_use

if TYPE_CHECKING:
    from verimove.recordings import formats
    from verimove.recordings.compare import Mismatch, Report, differs, fields, flat_names
    from verimove.recordings.formats import (
        AnyRecording,
        MovementRecording,
        Runs,
        TabularRecording,
        TraceRecording,
        export,
        is_recording,
        load,
        save,
    )
    from verimove.recordings.recorded import (
        BUILT_IN,
        MAIN_SET,
        QUERY,
        TRACE_RESULT,
        USUAL_SETTINGS,
        VERSION,
        Recording,
        at_rest,
        built_in_map,
        spans,
        world_arrays,
    )
    from verimove.recordings.replay import check, play, stretches
    from verimove.recordings.switches import resting_values, with_switches
else:
    __getattr__, __dir__ = on_first_use(__name__)
