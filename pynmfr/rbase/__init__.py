"""The parts of base R whose exact numbers decide a result."""
