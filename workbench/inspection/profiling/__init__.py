"""Why a setting is slow: from its machine code, and from a card's counters."""
