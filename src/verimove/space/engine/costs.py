"""What things cost, in units of one neighbour through the sieve. They set the tuning and nothing else."""

EVENT = 20
LOOK = 30
CROSSING = 32  # with its event
CELL = 4  # that a cage reaches
WIDE_LOOK = 30  # more, for listing 125 cells
MEETING = 20
STEP = 25
CAGED_LOOK = 2500  # a guess at what a look costs more if the body is caged
REBUILD = 250  # for each body
FIXED_REBUILD = 500_000  # in Python
VISIT = 2  # of a contact, by the solver
RENEWAL = 150  # for each body
