"""Each case is a function of one side, pynmfr or R, and is run on both."""
