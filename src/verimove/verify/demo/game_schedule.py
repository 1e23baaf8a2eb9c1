"""When a server must have run each command and each frame, to have sent a demo's snapshots."""

import numpy as np

from verimove.arguments import Array
from verimove.game import CALL, GAME_CLIENT_THINK, GAME_RUN_FRAME

_MOST_FRAMES = 64  # between two snapshots; the clock leaps over any more


class Schedule:
    """The calls of a game with frames of `frame_msec`, between snapshots of `states` at `server_times`.

    A real server sends a snapshot right after a frame. If the range `snapshots` does not fit that, the frames
    are taken to fall on multiples of their length.
    """

    def __init__(self, states: Array, server_times: Array, snapshots: range, frame_msec: int) -> None:
        self.frame_msec = frame_msec
        self._times: Array = server_times.astype(np.int64)
        self._clocks = states["commandTime"]
        steps: Array = np.diff(self._times[snapshots.start : snapshots.stop])
        follows_frames = np.mean(steps % frame_msec == 0) > 0.5
        # The time of the last frame before each snapshot.
        self.frame_times = self._times if follows_frames else self._times - self._times % frame_msec

    def calls(self, begin: int, end: int, commands: Array, starts: Array) -> tuple[Array, Array]:
        """The thinks and frames from one snapshot to another, and for each the snapshot that it follows.

        `starts` has that snapshot for each of the `commands`. A command is taken to reach the server as late
        as the last of its gap did.
        """
        last_frames = self.frame_times[begin + 1 : end + 1]
        counts = (-((self._times[begin:end] - last_frames) // self.frame_msec)).clip(0, _MOST_FRAMES)
        frame_starts = np.arange(begin, end).repeat(counts)
        frames_to_go = counts.cumsum().repeat(counts) - np.arange(1, len(frame_starts) + 1)
        frame_times = last_frames.repeat(counts) - self.frame_msec * frames_to_go
        is_first = np.diff(starts, prepend=-1) != 0
        begins_at = np.where(is_first, self._clocks[starts], np.roll(commands["server_time"], 1))
        arrivals = begins_at + (self._times[starts + 1] - self._clocks[starts + 1])
        calls = np.zeros(len(frame_times) + len(commands), CALL)
        calls["number"] = np.repeat([GAME_RUN_FRAME, GAME_CLIENT_THINK], [len(frame_times), len(commands)])
        calls["arguments"][: len(frame_times), 0] = frame_times
        calls["command"][len(frame_times) :] = commands
        call_starts = np.concatenate([frame_starts, starts])
        order = np.lexsort([np.concatenate([frame_times, arrivals]), call_starts])
        return calls[order], call_starts[order]
