"""Format 2: which checks a study's trials and a winner have had."""

import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.add_column("studies", sa.Column("checker", sa.Integer))
    op.add_column("winners", sa.Column("race_check", sa.Text))
