"""The Output tab: what a kernel wrote, beside what was expected."""
