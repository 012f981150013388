"""From a trace of torch's profiler to a template's problems, each with its share of the time."""
