"""`MovementBatch`: players that a model of movement moves, with no game around them."""

from verimove.arguments import Array
from verimove.movement import NONE_REFUSED, Workspace
from verimove.tasks.environments.actions import ACTION_WIDTH
from verimove.tasks.environments.batch import Batch, BatchSize, Layout, StepResult
from verimove.tasks.environments.movement_step import GROUP_SIZE, step_all
from verimove.tasks.environments.options import MovementOptions
from verimove.tasks.environments.task import starts_and_goals
from verimove.threads import together

_WORK_PER_THREAD = 512  # frames and rays; fewer are done before another thread would wake


class MovementBatch(Batch):
    """The players of `verimove/Goal-v0`, or if they have no goal of `verimove/Speed-v0`."""

    options: MovementOptions
    action_width = ACTION_WIDTH
    _address_holders = (*Batch._address_holders, "_kernel", "_step_all", "_workspace", "_calls")

    def __init__(self, options: MovementOptions, has_goal: bool, size: BatchSize) -> None:
        world = options.open_world()
        self.model = options.open_model()
        world = self.model._in_world(world)
        self._settings = self.model._settings_table(dict(options.settings), size.players)
        starts, goals = starts_and_goals(world, self.model, options, has_goal)
        layout = Layout(world, starts, goals, has_goal, options.yaw is None, self.model.pitch_offset)
        super().__init__(options, layout, size)

    def _useful_threads(self) -> int:
        work = self.players * (self.options.frames + len(self._rays)) // _WORK_PER_THREAD
        return min(work, self.players // GROUP_SIZE)

    def _bind_kernels(self) -> None:
        super()._bind_kernels()
        self._kernel = self.model._borrow_kernel(self._threads, self.world._variant)
        self._step_all = step_all.compiled_for(self.world._variant)
        self._workspace = Workspace(self.world)
        batch = self.states, self.commands, self._settings
        self._workspace.bind_in_place(self.world, self._kernel, batch, self._threads)
        self._calls = [(job, self._kernel.move_all.address, self._task) for job in self._workspace.jobs]

    def _call_kernel(self, moves: bool, actions: Array, result: StepResult) -> None:
        if self._threads == 1:
            refused = self._step_all.call(*self._calls[0], moves, actions, *result)
        else:
            calls = [(*call, moves, actions, *result) for call in self._calls]
            refused = max(together(self._step_all.call, calls))
        if refused != NONE_REFUSED:
            self._raise_refusal(refused)

    def _raise_refusal(self, player: int) -> None:
        """Play a refused player again through `Model.run`, which raises an error that gives the cause."""
        self._bind_kernels()  # a module that faulted needs fresh memory
        commands = self.commands.copy()
        # The players before it may have moved already, so they get frames of no length.
        commands[:player]["server_time"] = self.states["commandTime"][:player, None]
        self.model.run(self.world, self.states, commands, 1, **self.options.settings)
        raise RuntimeError(f"the model refused player {player}, and then played it")
