"""Each plot as a function from a scene to a `Chart`. Panels and reports share them."""
