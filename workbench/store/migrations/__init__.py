"""One Alembic revision per format version. A released revision is never edited."""
