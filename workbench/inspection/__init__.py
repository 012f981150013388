"""What a compiler makes of a template, for a card that need not be here."""
