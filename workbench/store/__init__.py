"""The writing side of `db.sqlite`: schema, migrations, trials, and winners with their history."""
