"""Measuring where one alternative overtakes another, and storing that as a rule."""
