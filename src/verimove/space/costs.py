"""What each kind of work costs, in units of one candidate through the SIMD filter.

The kernels add these to `SimState.work`. The count tunes the index and slices a long run, so that Ctrl-C is
noticed. It is the same on every machine.
"""

EVENT = 20
PREDICTION = 30  # of one body's next event, apart from its candidates
CROSSING = 32  # from one cell to the next, with its event
CELL = 4  # that a skin sphere reaches
WIDE_PREDICTION = 30  # more, for listing 125 cells
SKIN_PREDICTION = 2500  # more, at a guess, for a body in a skin sphere
PAIR = 20  # an exact time of impact
PLANE = 3  # the same against a plane
ADVANCEMENT = 25  # one step of conservative advancement
REBUILD = 250  # of the index, for each body
FIXED_REBUILD = 500_000  # the part of a rebuild that runs in Python
VISIT = 2  # of a constraint row, by the contact solver
ISLAND_MEMBER = 150  # in each update of an island
