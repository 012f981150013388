"""Colours of data. Each can be read on both a light and a dark background."""

TRIAL = "#4c8dd6"
BEST = "#1fa673"
FINAL = "#a371e3"
FAILED = "#e5484d"
CURRENT = "#e8930c"
QUIET = "#868e96"
#: From slow to fast.
SPEED = (
    *("#1d2f55", "#213e6b", "#234e7e", "#235f8d", "#217198", "#21839e"),
    *("#2a959f", "#3fa79d", "#5db898", "#82c893", "#abd790", "#d7e594"),
)
#: For baselines, in turn.
BASELINES = ("#d6549b", "#19a7b5", "#a98a1f")
