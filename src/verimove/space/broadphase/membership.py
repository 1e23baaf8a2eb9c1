"""Inserting bodies into the index and removing them, also after a change from outside."""

from verimove.compiled import entry, inline, kernel
from verimove.lowlevel.triples import extent
from verimove.space import costs
from verimove.space.broadphase import cell_list, simd_filter, skin_spheres
from verimove.space.codes import IN_CELL_LIST, IN_SKIN_SPHERE, ISLAND_UPDATE, POINT, REMOVED
from verimove.space.contact import contact_lists
from verimove.space.contact.contact_lists import is_held
from verimove.space.engine import Engine
from verimove.space.motion import body_at, pending_kinetic, rebase
from verimove.space.queue import calendar, next_event
from verimove.space.state import NEVER, SimState, is_movable, traits_of

# What `edit_index` does to each slot. RESCHEDULE is for the whole calendar.
INSERT, REBASE, REINSERT, REMOVE, RESCHEDULE = range(5)
_SLICE = 1 << 23  # of work, after which Python can notice Ctrl-C


@entry("the event engine's index")
def edit_index(engine: Engine, task: int, first: int, end: int) -> int:
    """Do a task for a range of slots, and return the slot to go on from.

    The tasks share one entry point because each would compile the same kernels.
    """
    state = engine.state
    pause = state.work + _SLICE
    if task == RESCHEDULE:
        calendar.reinsert_all(engine)
        return end
    for slot in range(first, end):
        body = state.bodies[slot]
        state.work += costs.PREDICTION
        if task == INSERT:
            if engine.index.broken or state.work > pause:
                return end if engine.index.broken else slot
            body.version = 0
            calendar.insert(engine, slot, NEVER)
            if body.index.placement != REMOVED:
                _insert(engine, slot)
        elif task == REBASE:
            if body.since != state.now:  # so that doing it twice changes no bit
                rebase(state, slot)
        elif task == REINSERT:
            reinsert_tree(engine, slot)
        elif body.index.placement != REMOVED:
            _remove_for_good(engine, slot)
    return end


@kernel
def _insert(engine: Engine, slot: int) -> None:
    """Choose between the cell list and a skin sphere, and put the body there."""
    state = engine.state
    grid = engine.grid
    body = state.bodies[slot]
    index = body.index
    traits = state.traits[body.traits]
    position, velocity = body_at(body, traits.acceleration, state.now)
    grid_position, grid_velocity = cell_list.to_grid_frame(engine, position, velocity)
    drift = extent(traits.acceleration - state.common_acceleration)
    free = body.mass < NEVER and not (traits.sensor or is_held(traits))
    fits = body.radius <= grid.max_radius and drift <= engine.filter.max_drift_acceleration
    # These leave room to spare, so that a body that has just outgrown the grid does not do so again at once.
    near = extent(position) + extent(grid_position) < grid.max_coordinate
    fast = simd_filter.is_too_fast(engine, velocity * 2.0, grid_velocity * 2.0)
    runaway = extent(grid_velocity) > grid.max_speed
    next_event.clear(index)
    if body.radius == 0.0:
        index.placement = POINT
        index.exit_time = NEVER
    elif free and fits and near and not (fast or runaway):
        index.placement = IN_CELL_LIST
        index.wide = body.radius > grid.narrow_radius
        index.drifts = drift > 0.0
        cell_list.set_cell(grid, index, grid_position)
        cell_list.insert(grid, index, slot)
        proxy_position, proxy_velocity = simd_filter.quantise_motion(engine, body, False, index.drifts)
        simd_filter.write_proxy(engine, slot, proxy_position, proxy_velocity)
    else:
        index.placement = IN_SKIN_SPHERE
        index.exit_time = state.now
        skins = engine.skins
        skins.needed = True
        if skins.allocated:
            skins.spheres[slot].next_slack = 0.25 * skins.max_slack
            skins.spheres[slot].runaway = runaway
            skin_spheres.build_sphere(engine, slot)
        else:
            engine.index.broken = True


@inline
def _remove(engine: Engine, slot: int) -> None:
    """Take a body out of the broad phase. Others' events with it become stale, and links to it void."""
    body = engine.state.bodies[slot]
    if body.index.placement == IN_CELL_LIST:
        cell_list.remove(engine.grid, body.index, slot)
    engine.state.version += 1
    body.version = engine.state.version
    body.index.generation += 1


@inline
def _remove_for_good(engine: Engine, slot: int) -> None:
    state = engine.state
    body = state.bodies[slot]
    _wake_partners(engine, slot, True)
    if body.mass < NEVER:
        state.totals.kinetic += pending_kinetic(state, body)
    state.removed_count += 1
    _remove(engine, slot)
    body.index.placement = REMOVED
    body.index.exit_time = NEVER
    next_event.clear(body.index)
    calendar.schedule(engine, slot)


@kernel
def reinsert(engine: Engine, slot: int) -> None:
    """Place a body again after a change to its motion. It is predicted before the next event."""
    _remove(engine, slot)
    _insert(engine, slot)
    engine.state.bodies[slot].index.event_time = engine.state.now
    if slot < engine.index.first_unpredicted:
        calendar.schedule(engine, slot)


@kernel
def reinsert_tree(engine: Engine, top: int) -> None:
    """The same after a change from outside, which also concerns its parts and whatever rests on them."""
    slot = top
    while slot:
        if engine.state.bodies[slot].index.placement != REMOVED:
            _wake_partners(engine, slot, False)
            reinsert(engine, slot)
        slot = _next_in_tree(engine.state, slot, top)


@inline
def _next_in_tree(state: SimState, slot: int, top: int) -> int:
    child = traits_of(state, slot).first_child
    if child:
        return child
    while slot != top:
        traits = traits_of(state, slot)
        if traits.next_sibling:
            return traits.next_sibling
        slot = traits.parent
    return 0


@kernel
def _wake_partners(engine: Engine, slot: int, drop_contacts: bool) -> None:
    """An immovable body has no list of its contacts, since it may bear very many, so all are scanned."""
    state = engine.state
    has_list = is_movable(state, slot)
    number = contact_lists.first(state, slot) if has_list else state.contact_pool.last_used
    while number:
        contact = state.contacts[number]
        following = contact_lists.after(state, number, slot) if has_list else number - 1
        if slot in (contact.a, contact.b):
            for end in (contact.a, contact.b):
                _wake(engine, end)
            if drop_contacts:
                contact_lists.drop(state, number)
        number = following
    if is_held(traits_of(state, slot)):
        _wake(engine, slot)


@kernel
def _wake(engine: Engine, slot: int) -> None:
    state = engine.state
    if is_movable(state, slot):
        traits = traits_of(state, slot)
        traits.update_time = state.now
        traits.calm_time = state.bodies[slot].since - state.now  # its update adds the time that it has slept
        traits.step = 0.0
        if slot < engine.index.first_unpredicted:
            next_event.propose_and_schedule(engine, slot, state.now, ISLAND_UPDATE)
