"""Every threshold of the pass-or-fail rule, with its reason. docs/rule.md says what each one lets through."""

# Values
ROUNDINGS = 16  # a chain of library functions, each right to a few eps
ROUNDINGS_IN_16_BITS = 2  # XLA computes those in float32 and rounds once; 16 would allow a quarter
EPS_OF_16_BITS = 1e-4  # between the eps of float32 and of float16
RANDOM_NUDGES = 8  # directions tried beyond the four regular ones, enough to undo any one cancellation
NUDGE_REACH = 2  # in eps: a smaller random move would often round back to the same number
NEAREST_NEIGHBOUR, FARTHEST_NEIGHBOUR = 4, 2**-5  # in eps, and relative: rounds otherwise, yet is computed alike
POLE_COLLAPSE = 2  # an answer that three roundings shrink this many times has no determined digit
POLE_FALL = 0.99  # beside a pole the answer keeps falling, and ever more slowly; a logarithm's falls by 2% a move
STEADY_MARGIN = 8  # beside a kink or a root, the first move can be this many times the next ones
JUMP_REACHES = 1, -1, 3, 32, -32, 1024  # in eps, both ways: an intermediate can round by far more than the inputs do
LOGARITHM_REACHES = 32, 1024, 32768  # in eps: beyond the distance from a pole that rounding can hide
STOCHASTIC_RUNS = 24  # a side of a jump that half of the runs take is missed once in ten million times
MAX_GAIN, MAX_GAIN_IN_16_BITS = 1e6, 32  # what a lost intermediate is multiplied by: the largest everyday input
TERMS_PER_ALLOWANCE = 64  # a sum's allowance grows by itself for each this many terms
MAX_LONG_SUM, MAX_LONG_SUM_IN_16_BITS = 32, 3  # errors partly cancel, and 16 bits have few digits to spare
OWN_ERROR_MARGIN = 4  # an error measured at a few points is not yet the largest
PADDING = 1e4  # a constant entry this many times all others, and 1, is a mask; it says nothing of their rounding
PLAIN_ERROR = 1e-3  # of the largest entry; an error this large is looked for in float64, whatever exempts it
LONE = 1000  # an entry is wrong at one input alone if its neighbours are this many times nearer to the answer
TAIL = 0.01  # a small entry that is this far off, relatively, has two digits at most
BIAS = 1.5  # in eps: three rounded constants can add up to this much
BIAS_ENTRIES, BIASED = 24, 0.9  # so many entries, and this share of them on one side, are no chance
LOSS = 30  # an equation is named for lost digits only if it multiplies the relative error by this much

# Derivatives
AGREEMENT = 1e-4  # the relative error below which a derivative is right; a central difference is good to about that
GRADIENT_ROUNDINGS = 256  # a gradient is a longer computation than a value
GRADIENT_ROUNDINGS_IN_16_BITS = 8  # each operation of a gradient rounds to 16 bits; 256 would allow anything
CONSTANT_ROUNDINGS = 2  # with its casts lifted to float64, a rule still has constants that were rounded
WHOLLY_WRONG = 0.1  # a small slope is accused only when the claim is this far from it, relatively
UNRESOLVED = 1e-5  # a slope whose difference has more noise than this, relatively, is measured again more finely
WELL_COMPUTED = 1e-3  # a value this close to float64's, relatively, hides no cancellation
SAME_BRANCH = 0.25  # values this close, relatively, in float32 and float64 came by one branch
SAME_BRANCH_FLOOR = 1e-3  # ... or this close, relative to the largest entry
SAME_FUNCTION, SAME_FUNCTION_FLOOR = 1e-3, 1e-9  # a reference this close, relatively or absolutely, has the same slope
SOLVER_ERROR = 0.01  # what the loosest everyday tolerance of 1e-3 does to a slope
SIDES_MARGIN = 4  # at a kink, the slopes on a few sides need not span all that are fair

# Finite differences
STEPS = 8  # about 1.5 decades apart, so that two of them fall between truncation and rounding
LONGEST_STEP = 1e-2  # relative to the entry; a longer one sees curvature
SHORTEST_STEP, SHORTEST_STEP_IN_EPS = 1e-3, 500  # whichever is less; a shorter one sees rounding alone
PROBES = 6  # random directions along which slopes must add up
STRAY = 8  # a quotient this many error estimates from the plateau tells another story
SURE = 1000  # how many times its error estimate a slope must be from the claim
SURE_IN_FLOAT32 = 20  # float32 has no room for more
EPS_OF_FLOAT32 = 1e-10  # between the eps of float64 and of float32
ROUGHNESS_SHARE = 10  # roughness adds up several error estimates, so it needs this much less of a margin
NEARLY_THE_CLAIM = 4  # a quotient this many times nearer to the claim than the slope is spares it
CURVATURE_STEPS = 1e-3, 3.7e-4  # a second difference drowns in rounding at shorter ones
CURVATURE_AGREEMENT, SURE_OF_CURVATURE = 0.01, 30  # one-sided ones differ by about the step; a jump by far more
FAR_STEP, NEAR_STEP = 1e-4, 1e-9  # far enough apart that even a logarithmic pole shows
STEEP_GROWTH = 1.5  # what a logarithm gains between those steps; at a kink quotients do not grow

# The limit of a gradient
APPROACH = 1e-4, 1e-7, 1e-10, 1e-13, 1e-20, 1e-30, 1e-40  # relative distances; the last three move only zeros
SETTLED = 0.1  # near a limit, each step of the approach shrinks the spread at least this much

# Samplers
CHANCE = 1e-12  # of each one-sided test; a run makes fewer than a million of them
GRAIN = 2  # in eps: a uniform number has as many bits as its dtype, so a probability can be off by this much

# Array types, whose operands are quarters from -4 to 4
MATERIALISE_ROUNDINGS = 4  # materialising is a product and a sum at most
MAX_TERMS = 16  # the terms of an operation count as at most this many times its result
SAME_STEP = 1e-5  # one float32 step, computed in two ways
LINEAR_SLOPE, LINEAR_SLOPE_FLOOR = 1e-3, 1e-4  # a float32 difference of a linear step: by the slope, and by the value

# An exercise that is right in float64 may lose this share of a value in float32 without a warning. The textbook's Adam
# loses 1e-4 in 1 - 0.999**t.
SMALL_INSTABILITY = 1e-3
