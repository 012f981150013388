"""Why a configuration is slow: from its machine code, and from a card's counters."""
