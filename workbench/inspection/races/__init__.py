"""Finding data races and stray accesses, by running a kernel in Oclgrind's simulator."""

#: The usual limit for all runs of one check together.
RACE_SECONDS = 60.0
