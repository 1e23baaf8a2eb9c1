"""Small modules for the tests of the bytecode tools. SAMPLE has something of each kind that they handle."""

import zipfile

from verimove.qvm import assemble

SAMPLE = r"""
main:   ENTER 16            ; 0
        CONST hello
        ARG 8
        CONST -1
        CALL
        CONST 0.5           ; 5
        LTF done
        CONST minus
        CALL
        POP
done:   CONST table+4       ; 10
        LOAD4
        LEAVE 16
minus:  enter 8             ; 13
        Local 16
        load4
        LOCAL 20
        LOAD4
        SUB
        LEAVE 8
spin:   ENTER 8             ; 20
again:  CONST again
        JUMP
table:  .data 1, -0x10
hello:  .literal "a; \"b\"\n", 0
"""


def text_of(number):
    return f"ENTER 8\nCONST {number}\nLEAVE 8\n"


def returning(number):
    return assemble(text_of(number))


def pk3(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path
