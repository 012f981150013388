"""The forms in which studies, sweeps and covers report."""

from collections.abc import Iterable, Mapping
from typing import Any


def data_frame(rows: Iterable[Mapping[str, object]]) -> Any:
    try:
        import pandas
    except ImportError:
        raise ImportError("to_pandas needs pandas: pip install pandas") from None
    return pandas.DataFrame(list(rows))


def row_of(named_by_user: Mapping[str, object], own: Mapping[str, object]) -> dict[str, object]:
    """A knob or size that is named like one of the table's own columns gains an underscore."""
    return {name + "_" * (name in own): value for name, value in named_by_user.items()} | dict(own)
