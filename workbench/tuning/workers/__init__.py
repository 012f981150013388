"""The worker processes in which everything under test is built and launched."""
