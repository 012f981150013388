"""The checks that go deeper than a search's one run: the full one and the wide one."""
