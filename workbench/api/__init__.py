"""The objects that users hold. They join the engine to the database."""
