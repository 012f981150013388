"""Finding data races, by running a kernel in Oclgrind or under NVIDIA's racecheck."""

#: The usual limit for all runs of one `check_races` together.
RACE_SECONDS = 60.0
