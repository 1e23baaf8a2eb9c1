"""Calling the module, a batch of calls at a time."""

from verimove.arithmetic import expect_turns
from verimove.compiled import entry, inline
from verimove.game import cvars
from verimove.game.access import at, length, mark, store, words_at
from verimove.game.finding import attend
from verimove.game.linking import entity
from verimove.game.records import (
    BEGIN,
    CLIENT_COMMAND,
    CONFIG_BYTES,
    CONNECT,
    CONSOLE,
    DISCONNECT,
    FRAME,
    INFO_BYTES,
    INIT,
    LINE_BYTES,
    SET_CONFIG,
    SET_CVAR,
    THINK,
    USERINFO,
    Call,
    Server,
)
from verimove.layouts import PlayerState
from verimove.lowlevel.pointers import call_address, copy, view
from verimove.lowlevel.structs import Int64, Ptr, Struct, UInt8
from verimove.qvm import MAX_ARGUMENTS

_SLICE = 500_000_000  # steps in one go, so that Ctrl-C is heard


class Batch(Struct):
    calls: Ptr[Call]
    texts: Ptr[UInt8]  # for each row that has some, its words, each ended by a 0
    text_at: Ptr[int]
    word_counts: Ptr[int]
    traps: Ptr[int]
    after: Ptr[Int64]  # rising counts of calls, at each of which the states of some clients are kept
    clients: Ptr[int]
    states: Ptr[PlayerState]
    client_count: int
    count: Int64  # of the calls
    kept: Int64
    to_keep: Int64
    done: Int64
    latest: int  # time of a command
    planned: bool  # by the host, so it stops after a call that sets `Server.replan`
    unfinished: bool  # its plan leaves out frames or thinks of its last step


@inline
def _store_words(server: Server, text: Ptr[UInt8], count: int) -> None:
    annex = server.annex
    size = 0
    for _ in range(count):
        size += length(text + size, LINE_BYTES) + 1
    for index in range(size):
        annex.words[index] = text[index]
    annex.word_count = count
    mark(server, annex.words + -4, size + 4)


@inline
def _prepare(server: Server, batch: Batch, row: int) -> None:
    """What the engine does before each kind of call. Python has checked its client and its text."""
    call = batch.calls[row]
    busy = server.annex.busy
    number = call.number
    first = call.arguments[0]
    if number in (THINK, BEGIN):
        copy(busy.commands[first], call.command)
        batch.latest = max(batch.latest, call.command.server_time)
        if number == BEGIN:
            entity(server, first).number = first
            mark(server, entity(server, first), 4)
    elif number in (FRAME, INIT):
        busy.time = first
        busy.next_token = busy.next_token if number == FRAME else 0
        if number == FRAME and busy.modified_flags:
            cvars.publish(server)
    elif number == DISCONNECT:
        busy.connected[first] = False
        server.replan = True
    else:
        text = batch.texts + batch.text_at[row]
        if number in (CONNECT, USERINFO):
            store(server, server.annex.userinfo + first * INFO_BYTES, text, INFO_BYTES)
        elif number in (CLIENT_COMMAND, CONSOLE):
            _store_words(server, text, batch.word_counts[row])
        elif number == SET_CVAR:
            value = text + (length(text, LINE_BYTES) + 1)
            cvars.set_by_host(server, text, value, first, call.arguments[1] != 0)
        elif number == SET_CONFIG:
            store(server, server.annex.config + first * CONFIG_BYTES, text, CONFIG_BYTES)


@inline
def _call(server: Server, call: Call) -> None:
    machine = server.host.machine
    words = words_at(server, machine.mask + 1 - 4 * MAX_ARGUMENTS)
    for index in range(4, MAX_ARGUMENTS):
        words[index] = 0
    words[0] = call.number
    for index in range(3):
        words[1 + index] = call.arguments[index]
    server.starting = call.number == INIT
    result = call_address(server.run, machine, server.program, 0)
    server.starting = False
    if not machine.fault:
        server.result = result
    if call.number == INIT and not call.arguments[2]:
        cvars.forget_modified(server)
    elif call.number == CONNECT:
        server.annex.busy.connected[call.arguments[0]] = result == 0
    elif call.number == DISCONNECT:
        userinfo = server.annex.userinfo + call.arguments[0] * INFO_BYTES
        userinfo[0] = 0
        mark(server, userinfo, 1)


@inline
def _state(server: Server, client: int) -> PlayerState:
    return view(PlayerState, at(server, server.annex.busy.states_at + client * server.annex.busy.state_size))


@inline
def _keep_states(server: Server, batch: Batch) -> None:
    while batch.kept < batch.to_keep and batch.after[batch.kept] <= batch.done:
        for index in range(batch.client_count):
            state = _state(server, batch.clients[index])
            copy(batch.states[batch.kept * batch.client_count + index], state)
        batch.kept += 1


@entry("the game's calls")
def call_some(server: Server, batch: Batch, end: int) -> bool:
    """Go on from `batch.done`. It returns early at a fault, now and then, and (with True) for a new plan."""
    machine = server.host.machine
    limit = server.spent + _SLICE
    _keep_states(server, batch)
    while batch.done < end and server.spent < limit:
        call = batch.calls[batch.done]
        machine.steps = server.budget
        server.traps = 0
        _prepare(server, batch, batch.done)
        attend(server, call.arguments[0] if call.number == THINK else -1)
        if call.number == THINK:
            expect_turns(server.host.turns, _state(server, call.arguments[0]), call.command, 0)
        if call.number >= INIT:
            _call(server, call)
        if machine.fault:
            break
        batch.traps[batch.done] = server.traps
        batch.done = batch.done + 1
        server.spent = server.spent + server.budget - machine.steps
        _keep_states(server, batch)
        if server.replan and batch.planned:
            return True
    return False
