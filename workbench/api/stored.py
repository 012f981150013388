"""A `Template` out of the database, checked as it was when it was tuned."""

import json
import os

from ..runtime.errors import InputError, NotFoundError
from ..runtime.layout import database_path
from ..store.sources import Origin, latest_origin
from ..store.store import Store
from ..template.definition import built_in_names
from ..tuning.checking.expectation import Data
from .template import Template, load


def template_of(origin: Origin) -> Template:
    name, key = origin.definition.name, origin.data_key
    if key and not key.startswith("["):  # a hash of arrays, and not the seed and the tolerances
        raise InputError(
            f"{name} was tuned with your own inputs or expect function, which the database doesn't "
            "hold. Do this in Python, with its template."
        )
    seed, rtol, atol = json.loads(key) if key else (0, None, None)
    return Template(origin.definition, Data(seed=seed, rtol=rtol, atol=atol))


def latest_template(name: str, db: str | os.PathLike[str] | None) -> Template:
    """The edit of `name` that lookups in `db` follow."""
    path = database_path(db)
    if origin := latest_origin(Store(path), name) if path.exists() else None:
        return template_of(origin)
    if name in built_in_names():
        return load(name)
    raise NotFoundError(f"{path} has no template '{name}'. Name its file, or another --db.")
