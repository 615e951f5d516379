"""How close to R each kind of answer must be, as a share of its largest entry.

A case names each answer by one of these kinds, optionally followed by a colon and a remark.
Text is always compared exactly.
"""

TOLERANCES = {
    # Counts, labels, orders, generator states and consensus matrices admit no rounding.
    "exact": 0.0,
    # A few operations on the same draws; R may be built to fuse a multiplication and a sum.
    "draws": 1e-15,
    # One step differs from R's in the order of its sums alone.
    "update": 1e-13,
    # A closed formula on given factors, where a difference of near numbers costs digits.
    "measure": 1e-12,
    # Hundreds of steps carry that rounding forward, and slow directions amplify it.
    "fit": 1e-9,
}
