"""The changes of one unit that no input can show, each with the reason.

A key is a proof, and its value has the CONST instructions and the steps that it covers. TINY is the least
positive float. test_verify_urt.py checks the arithmetic that the proofs marked (*) rest on.
"""

UP, DOWN, BOTH = (1,), (-1,), (1, -1)

PROOFS = {
    "The value is overwritten before anything reads it.": {BOTH: [40968, 41270]},
    "It is never reached: that needs a product of 0 or more, just after the product was found negative.": {
        BOTH: [42203, 55917]
    },
    "Only the upward part of the wish is used, and the second of two loops writes it, from whichever index "
    "and by a step of 1 or 2.": {
        BOTH: [57331, 57334, 57337, 57340, 57425],
        UP: [57345, 57398, 57455, 57465, 57518],
    },
    "A third turn of the loop writes the upward part, which is set to 0 next.": {UP: [43387]},
    "It multiplies 0.": {BOTH: [41177]},
    "The value is only ever tested against 0, and stays apart from 0 in the same cases.": {
        UP: [41405, 41436, 54300, 54353],
        DOWN: [53642],
    },
    "The bit that joins the mask is shifted out.": {UP: [53640]},
    "It moves a clamp's bound past one value, which the clamp then sets to itself.": {
        UP: [41473, 47586, 53737, 44256, 40226, 45581],
        DOWN: [53746],
    },
    "It concerns only -TINY, and a float of 1 or more less another float is never that.": {
        DOWN: [40226, 45581]
    },
    "It negates 0 in an absolute value.": {UP: [40447, 40478, 40510, 40541, 40573, 53458, 53489, 55652]},
    "It leaves -1 in place of an absolute value of 1, which is compared with 64 or 100.": {
        DOWN: [53458, 53489, 55652]
    },
    "It changes the sign of 0 or TINY, which is compared with 1.": {BOTH: [42677, 42708, 42739]},
    "It chooses between the factors 1.001 and 0.999001 for 0 or -TINY, which both leave as they are (*).": {
        BOTH: [42190, 43513, 43750, 43834, 44544, 44885, 55904]
    },
    "TINY in place of 0 is only squared, or multiplied by 1/60, which gives 0 (*).": {
        UP: [40005, 41883, 41886]
    },
    "A loss of speed starts at TINY, which shows only in a loss too small to change a speed of 1 or more.": {
        UP: [40054, 45532]
    },
    "The other side is an integer, and none lies between the two thresholds.": {DOWN: [41220, 43048]},
    "Half of 3600 is cut to an integer, which is still 1800 (*).": {UP: [41427]},
    "It is only added to 4, and the sum rounds to the same float (*).": {BOTH: [44396]},
    "At a stamina of 7500 the share of the last quarter of speed is exactly 1 (*), and that quarter is "
    "an exact difference, so the speed stays.": {UP: [44215]},
    "No float speed gives the one severity that changes sides, dry or in water (*).": {
        DOWN: [46098],
        UP: [46216],
    },
}

CANNOT_MATTER = {
    (place, step): proof
    for proof, covered in PROOFS.items()
    for steps, places in covered.items()
    for place in places
    for step in steps
}
