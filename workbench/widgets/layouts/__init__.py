"""The viewer of matrix-instruction layouts.

Python describes each layout by its digits (`spec`). The scripts in `static/layouts/` do all the
rest in the browser, so the same code serves the widget (`viewer`) and the saved page (`page`).
"""
