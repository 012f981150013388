"""Building, checking, timing and searching. It emits trials, and knows neither storage nor UI."""
