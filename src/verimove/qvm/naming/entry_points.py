"""Naming the functions that the engine calls: `vmMain`, and the one in each case of its switch."""

import numpy as np

from verimove.qvm.module import Module
from verimove.qvm.opcodes import BRANCHES, Op

# By the number of the engine's command, as in id's gameExport_t and cgameExport_t.
_HANDLERS = {
    "game": "G_InitGame G_ShutdownGame ClientConnect ClientBegin ClientUserinfoChanged ClientDisconnect "
    "ClientCommand ClientThink G_RunFrame ConsoleCommand BotAIStartFrame",
    "cgame": "CG_Init CG_Shutdown CG_ConsoleCommand CG_DrawActiveFrame CG_CrosshairPlayer CG_LastAttacker "
    "CG_KeyEvent CG_MouseEvent CG_EventHandling",
}
_DISPATCH = [Op.LSH, Op.CONST, Op.ADD, Op.LOAD4, Op.JUMP]  # through a table, at the constant
_CASE_ENDS = {Op.JUMP, Op.LEAVE, *BRANCHES}


def entry_points(module: Module, kind: str | None) -> dict[int, str]:
    """Name `vmMain`, and each function that is all that one of the engine's commands calls."""
    length = len(module.function_at(0))
    ops: list[int] = module.ops[:length].tolist()
    operands: list[int] = module.operands[:length].tolist()
    jumps = np.flatnonzero(module.ops[:length] == Op.LSH).tolist()
    tables = [operands[at + 1] for at in jumps if ops[at : at + len(_DISPATCH)] == _DISPATCH]
    handlers = _HANDLERS.get(kind or "", "").split()
    cases = module.words[tables[0] // 4 :][: len(handlers)].tolist() if len(tables) == 1 else []
    if len(cases) < len(handlers) or not all(0 < case < length for case in cases):
        return {0: "vmMain"}
    called = [_only_call(ops, operands, case) for case in cases]
    named = {
        target: name
        for target, name in zip(called, handlers, strict=True)
        if target and called.count(target) == 1 and module.is_function(target)
    }
    return named | {0: "vmMain"}


def _only_call(ops: list[int], operands: list[int], start: int) -> int | None:
    """The target of the only call from `start` to the end of its case, if no branch lies between."""
    end = next((at for at in range(start, len(ops)) if ops[at] in _CASE_ENDS), None)
    if end is None or ops[end] in BRANCHES:
        return None
    calls = [at for at in range(start, end) if ops[at] == Op.CALL]
    return operands[calls[0] - 1] if len(calls) == 1 and ops[calls[0] - 1] == Op.CONST else None
