"""The names of the 32 features in Appendix G of the cloud paper."""

STATISTICS = ("min", "max", "mean", "std", "rng")
SHAPE_FEATURES = ("area", "majsiz", "minsiz", "eqsiz", "asprat", "orient")
AMPLITUDE_FEATURES = (
    "rngamp",
    "stdamp",
    "pampdepth",
    "underthresh",
    *(f"{statistic}ampg" for statistic in STATISTICS),
)
PHASE_FEATURES = tuple(
    f"{statistic}{quantity}" for quantity in ("ph", "phg", "compg") for statistic in STATISTICS
)
TRACE_FEATURES = ("numzs", "phfl")

GREYSCALE_FEATURES = SHAPE_FEATURES + AMPLITUDE_FEATURES
PAPER_FEATURES = SHAPE_FEATURES + AMPLITUDE_FEATURES + PHASE_FEATURES + TRACE_FEATURES
