"""Reads the Python stack: whose code asks a question, and what it does with the answer."""

import dis
import linecache
import sys
import traceback
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FrameType

from ..errors import line_of

Site = tuple[tuple[CodeType, int], ...]  # A place in the code, with the calls that led there.

_OUR_PACKAGE = __name__.rsplit(".", 2)[0]
_UNCONDITIONAL_JUMPS = ("JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT")


def stack(frame: FrameType | None = None) -> Iterator[FrameType]:
    """Yield `frame`, by default the caller's, and then the frames that called it."""
    frame = frame or sys._getframe(1)
    while frame:
        yield frame
        frame = frame.f_back


def module_of(frame: FrameType) -> str:
    return frame.f_globals.get("__name__") or ""


def package_of(frame: FrameType) -> str:
    return module_of(frame).partition(".")[0]


def is_ours(frame: FrameType) -> bool:
    return module_of(frame).startswith(_OUR_PACKAGE)


def site_of(frame: FrameType) -> Site:
    """Return what tells this branch from others. The rounds of one loop share it."""
    frames = []
    for caller in stack(frame):
        if module_of(caller) == f"{__package__}.torch_export":
            break
        frames.append((caller.f_code, caller.f_lasti))
    return tuple(frames)


def place_of(frame: FrameType | None = None) -> str:
    """Return the user's line in the stack, as it is shown at the end of an error's message."""
    return line_of("".join(traceback.format_stack(frame)))


def source_line(frame: FrameType) -> str:
    return linecache.getline(frame.f_code.co_filename, frame.f_lineno, frame.f_globals).strip()


def answer_that_does_not_raise(frame: FrameType) -> bool | None:
    """Return the side of `frame`'s branch that does not raise, if the other side always does.

    That covers `assert condition` and `if condition: raise ...`.
    """
    instructions, position_of = _instructions(frame.f_code)
    position = position_of.get(frame.f_lasti)
    if position is None:
        return None
    if instructions[position].opname == "TO_BOOL":  # From Python 3.13, this comes before a jump.
        position += 1
    jump = instructions[position]
    if not jump.opname.startswith("POP_JUMP") or not jump.opname.endswith(("TRUE", "FALSE")):
        return None
    jumps_on = jump.opname.endswith("TRUE")
    jumping_raises = _always_raises(frame.f_code, position_of[jump.argval])
    if jumping_raises == _always_raises(frame.f_code, position + 1):
        return None
    return not jumps_on if jumping_raises else jumps_on


def came_from_a_raise_statement(error: BaseException) -> bool:
    """Whether the model's own `raise` or `assert` raised `error`, and not torch or an accident."""
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    if last is None or package_of(last.tb_frame) == "torch" or is_ours(last.tb_frame):
        return False
    return dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"


@lru_cache(maxsize=256)
def _instructions(code: CodeType) -> tuple[list[dis.Instruction], dict[int, int]]:
    """Return the instructions of `code`, and the position in that list of each byte offset."""
    instructions = list(dis.get_instructions(code))
    return instructions, {each.offset: position for position, each in enumerate(instructions)}


def _always_raises(code: CodeType, start: int) -> bool:
    """Whether every way on from this instruction reaches a `raise` with no loop or return."""
    instructions, position_of = _instructions(code)
    waiting, seen = [start], set()
    while waiting:
        position = waiting.pop()
        instruction = instructions[position]
        if position in seen or instruction.opname == "RAISE_VARARGS":
            continue
        seen.add(position)
        if instruction.opname.startswith(("RETURN", "YIELD", "RERAISE")):
            return False
        if instruction.opcode in dis.hasjrel:
            if instruction.argval < instruction.offset:
                return False
            waiting.append(position_of[instruction.argval])
        if instruction.opname not in _UNCONDITIONAL_JUMPS:
            waiting.append(position + 1)
    return True
