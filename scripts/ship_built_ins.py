"""Write the base that ships in `workbench/runtime/built_in/`. Run it after editing a built-in.

    python scripts/ship_built_ins.py [DATABASE ...]

Winners that the databases hold for the built-ins, as they are now, join those already shipped.
Winners of an earlier edit are dropped, since nothing has checked them. Needs the extra `cuda`,
whose compiler tells the buffers' types, and an OpenCL device, but no GPU.
"""

import json
import sqlite3
import sys
from contextlib import closing
from itertools import product

from workbench.inspection.targets import device_for
from workbench.runtime.arguments import link
from workbench.runtime.backend import open_backend
from workbench.runtime.binding import bind, scope_of
from workbench.runtime.cuda.compiler import compile_source
from workbench.runtime.shipped import FOLDER
from workbench.runtime.values import canonical
from workbench.template.definition import built_in_names, load_definition
from workbench.template.space import complete

WINNERS = """
    SELECT s.options, s.sizes, w.config, w.typedefs, w.time_ms, w.local_bytes, w.serves_nearby,
           d.name, d.backend, d.vendor, d.architecture, d.type, d.driver, d.limits
    FROM slots s JOIN winners w ON w.id = s.winner_id JOIN devices d ON d.id = w.device_id
    JOIN sources c ON c.id = w.source_id
    WHERE s.name = ? AND c.hash = ? AND w.checked_against = 'expect' AND d.type = 'GPU'
"""


#: The options that decide the types of a built-in's buffers.
TYPE_OPTIONS = ("T", "C_DATA_TYPE")


def types_by_option(plan):
    """Each choice of those options, with the buffers' types and OpenCL's typedefs under it."""
    card = device_for("sm_90")
    names = [name for name in plan.names("option") if name in TYPE_OPTIONS]
    values = [[v for d in plan.of("option") if d.name == name for v in d.values] for name in names]
    for chosen in product(*map(dict.fromkeys, values)):
        options = dict(zip(names, chosen, strict=True))
        scope = scope_of(plan, card.limits, *plan.point(options))
        binding = bind(scope_of(plan, {}, scope, complete(scope, {})))
        types = link(binding, compile_source(binding.build, card.architecture)).types
        buffers = {name: dtype.name for name, dtype in types.items()}
        typedefs = open_backend("opencl").compile(binding.build, {}).typedefs
        yield {"options": options, "buffers": buffers, "typedefs": typedefs}


def stored_winners(path, definition):
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:
        connection.row_factory = sqlite3.Row
        for row in connection.execute(WINNERS, (definition.name, definition.hash)):
            texts = ("options", "sizes", "config", "typedefs", "limits")
            items = [(k, json.loads(v) if k in texts else v) for k, v in dict(row).items()]
            yield dict(items[:7]), dict(items[7:])


def ship(name, databases):
    definition, path = load_definition(name), FOLDER / f"{name}.json"
    data = json.loads(path.read_text("utf-8")) if path.exists() else {}
    if data.get("hash") != definition.hash:
        if lost := len(data.get("winners", ())):
            print(f"{name} has changed, so its {lost} winners are dropped. Tune it again.")
        data = {"types": list(types_by_option(definition.plan)), "devices": {}, "winners": []}
    winners = {canonical([w["device"], w["options"], w["sizes"]]): w for w in data["winners"]}
    for winner, device in (pair for db in databases for pair in stored_winners(db, definition)):
        key = winner["device"] = f"{device['name']}, {device['backend']}"
        data["devices"][key] = device
        winners[canonical([key, winner["options"], winner["sizes"]])] = winner
    # A line for each winner, so that a new tuning reads well in a diff.
    lines = ",\n".join(canonical(winners[key]) for key in sorted(winners))
    parts = {
        "hash": canonical(definition.hash),
        "plan": definition.plan.to_json(),
        **{key: canonical(data[key]) for key in ("types", "devices")},
        "winners": f"[\n{lines}\n]",
    }
    path.write_text("{\n" + ",\n".join(f'"{k}":{v}' for k, v in parts.items()) + "\n}\n", "utf-8")
    print(f"{name}: {len(winners)} winners")


if __name__ == "__main__":
    for name in built_in_names():
        ship(name, sys.argv[1:])
