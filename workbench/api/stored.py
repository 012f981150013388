"""A `Template` out of the database, checked as it was when it was tuned."""

import json
import os

from ..runtime.errors import InputError, NotFoundError
from ..runtime.layout import database_path
from ..store.sources import Origin, latest_origin
from ..store.store import Store
from ..template.definition import built_in_names
from ..tuning.checking.expectation import CheckSettings
from .template import Template, load
from .trust import is_trusted


def stored_data(origin: Origin) -> CheckSettings:
    """The seed and the tolerances that it was checked with."""
    if (key := origin.data_key) and not key.startswith("["):  # a hash of arrays
        raise InputError(
            f"{origin.definition.name} was tuned with your own inputs or expect function, which "
            "the database doesn't hold. Do this in Python, with its template."
        )
    seed, rtol, atol = json.loads(key) if key else (0, None, None)
    return CheckSettings(seed=seed, rtol=rtol, atol=atol)


def template_of(origin: Origin, data: CheckSettings, trust: bool) -> Template:
    """With `trust`, its Python is trusted from now on."""
    if not (trust or is_trusted(origin.definition)):
        raise InputError(
            f"The stored expect and init lines of {origin.definition.name} are Python that you "
            "haven't loaded on this machine, so they were not run. Name the template's file "
            "instead, or add --trust (trust=True) if you trust whoever wrote this database."
        )
    return Template(origin.definition, data)


def latest_template(name: str, db: str | os.PathLike[str] | None, trust: bool) -> Template:
    """The edit of `name` that lookups in `db` follow."""
    path = database_path(db)
    if origin := latest_origin(Store(path), name) if path.exists() else None:
        return template_of(origin, stored_data(origin), trust)
    if name in built_in_names():
        return load(name)
    raise NotFoundError(f"{path} has no template '{name}'. Name its file, or another --db.")
