"""Write the base that ships in `workbench/runtime/built_in/`. Run it after editing a built-in.

    python scripts/ship_built_ins.py [DATABASE ...]

Winners and crossover rules that the databases hold for the built-ins, as they are now, join those
already shipped. Those of an earlier edit are dropped, since nothing has checked them; comments make
no edit. The cases with which a built-in proves itself on a new device are made anew too. Needs the
extra `cuda`, whose compiler tells the buffers' types, and an OpenCL device, but no GPU.
"""

import json
import sqlite3
import sys
from contextlib import closing
from itertools import product

from workbench.inspection.targets import device_for
from workbench.runtime.arguments import link
from workbench.runtime.backends.cuda.compiler import compile_source
from workbench.runtime.backends.opencl.compiler import compile_for
from workbench.runtime.binding import bind, buffers, scope_of
from workbench.runtime.discovery import open_queue
from workbench.runtime.plan import Plan
from workbench.runtime.proof import Proof, drawn, packed
from workbench.runtime.shipped import FOLDER
from workbench.runtime.sources import read_source, same_source
from workbench.runtime.structs import numpy_type
from workbench.runtime.values import canonical
from workbench.template.definition import built_in_names, load_definition
from workbench.template.space import complete
from workbench.tuning.checking.expectation import CheckSettings
from workbench.tuning.checking.inputs import Spec, make_input_set
from workbench.tuning.checking.judge import Judge
from workbench.tuning.depths.proofs import samples_of, stocks_of

ORIGIN = "d.name, d.backend, d.vendor, d.architecture, d.type, d.driver, d.limits, c.plan, c.hash"
#: For winners and for rules: the query, and what tells one from another on a device.
KINDS = {
    "winners": (
        f"""SELECT s.options, s.sizes, w.config, w.typedefs, w.time_ms, w.local_bytes,
                   w.serves_nearby, {ORIGIN}
            FROM slots s JOIN winners w ON w.id = s.winner_id JOIN devices d ON d.id = w.device_id
            JOIN sources c ON c.id = w.source_id
            WHERE s.name = ? AND w.checked_against = 'expect' AND d.type = 'GPU' """,
        ("device", "options", "sizes"),
    ),
    "rules": (
        f"""SELECT r.options, r.expression, r.threshold, r.below, r.above, r.lowest, r.highest,
                   {ORIGIN}
            FROM rules r JOIN devices d ON d.id = r.device_id JOIN sources c ON c.id = r.source_id
            WHERE r.name = ? AND r.imported IS NULL AND d.type = 'GPU' ORDER BY r.id""",
        ("device", "options"),
    ),
}
#: The options that decide the types of a built-in's buffers.
TYPE_OPTIONS = ("T", "C_DATA_TYPE")


#: The sizes of the proofs: several work-groups, with a part of one at each edge.
PROOF_SIZES = {
    "bgmv": [
        {"batch": 5, "feat_in": 16, "feat_out": 1100},
        {"batch": 5, "feat_in": 2056, "feat_out": 20},
        {"batch": 19, "feat_in": 2056, "feat_out": 12},
    ],
    "gemm": [{"m": 139, "n": 152, "k": 76}],
    "mma_gemm": [{"m": 139, "n": 152, "k": 328}, {"m": 19, "n": 44, "k": 520}],
    "mx_flatmm": [{"m": 19, "n": 80, "k": 1536}],
}
MATRIX_VECTOR = {"m": 268, "n": 300, "k": 19, "kl": 19, "ku": 12}
STOCK, SAMPLES = 29, 40


def proofs(name, plan, types):
    """For every set of options, each with a case that `expect` alone has judged."""
    listed = {d.name: d.values for d in plan.of("option")}
    usual = [{size: MATRIX_VECTOR.get(size) for size in plan.names("size")}]
    for chosen, sizes in product(product(*listed.values()), PROOF_SIZES.get(name, usual)):
        point = plan.point(dict(zip(listed, chosen, strict=True)) | sizes)
        scope = scope_of(plan, device_for("sm_90").limits, *point)
        kinds = next(e["buffers"] for e in types if e["options"].items() <= point.options.items())
        specs = {
            buffer: Spec(role, shape, numpy_type(kinds[buffer]))
            for buffer, (role, shape, _, _) in buffers(scope, "in", "out", "inout").items()
        }
        stocks = stocks_of(make_input_set(scope, specs, None, 0).inputs, set(), STOCK)
        inputs = {buffer: drawn(buffer, a, specs[buffer].shape) for buffer, a in stocks.items()}
        judge = Judge(scope, make_input_set(scope, specs, inputs, 0), CheckSettings())
        samples = [
            found
            for output, bounds in judge.bounds.items()
            for found in samples_of(output, bounds, bounds.expected, SAMPLES)
        ]
        texts = {buffer: packed(stock) for buffer, stock in stocks.items()}
        yield canonical([point.options, Proof(point.sizes, texts, samples)._asdict()])


def types_by_option(plan):
    """Each choice of those options, with the buffers' types and OpenCL's typedefs under it."""
    card, queue = device_for("sm_90"), open_queue("opencl")
    names = [name for name in plan.names("option") if name in TYPE_OPTIONS]
    values = [[v for d in plan.of("option") if d.name == name for v in d.values] for name in names]
    for chosen in product(*map(dict.fromkeys, values)):
        options = dict(zip(names, chosen, strict=True))
        scope = scope_of(plan, queue.device.limits, *plan.point(options))
        bound = bind(scope_of(plan, {}, scope, complete(scope, {})))
        types = link(bound, compile_source(bound.build, card.architecture)).types
        buffers = {name: dtype.name for name, dtype in types.items()}
        typedefs = compile_for(bound.build, queue.device, {}, lambda: queue).typedefs
        yield {"options": options, "buffers": buffers, "typedefs": typedefs}


def stored(kind, path, definition):
    """Each with its device."""
    with closing(sqlite3.connect(f"file:{path}?mode=ro", uri=True)) as connection:
        connection.row_factory = sqlite3.Row
        rows = list(map(dict, connection.execute(KINDS[kind][0], (definition.name,))))
    current = [row for row in rows if same_source(read_source(row), definition)]
    if others := len(rows) - len(current):
        print(f"{definition.name}: {others} {kind} in {path} are of other code, and are left out.")
    for row in current:
        texts = ("options", "sizes", "config", "typedefs", "limits", "below", "above")
        items = [(k, json.loads(v) if k in texts else v) for k, v in row.items()]
        yield dict(items[:7]), dict(items[7:-2])


def ship(name, databases):
    definition, path = load_definition(name), FOLDER / f"{name}.json"
    data = json.loads(path.read_text("utf-8")) if path.exists() else {}
    if not data or Plan.from_json(json.dumps(data["plan"])).identity != definition.plan.identity:
        if lost := len(data.get("winners", ())):
            print(f"{name} has changed, so its {lost} winners are dropped. Tune it again.")
        data = {"types": list(types_by_option(definition.plan)), "devices": {}}
    lists = {}
    for kind, (_, keys) in KINDS.items():
        rows = data.get(kind, [])
        for row, device in (pair for db in databases for pair in stored(kind, db, definition)):
            row["device"] = f"{device['name']}, {device['backend']}"
            data["devices"][row["device"]] = device
            rows.append(row)
        latest = {canonical([row[key] for key in keys]): row for row in rows}
        # A line for each, so that a new tuning reads well in a diff.
        lists[kind] = [canonical(latest[key]) for key in sorted(latest)]
    parts = {
        "hash": canonical(definition.hash),
        "plan": definition.plan.to_json(),
        **{key: canonical(data[key]) for key in ("types", "devices")},
        **{kind: "[\n" + ",\n".join(lines) + "\n]" for kind, lines in lists.items()},
    }
    path.write_text("{\n" + ",\n".join(f'"{k}":{v}' for k, v in parts.items()) + "\n}\n", "utf-8")
    cases = "".join(f"{line}\n" for line in proofs(name, definition.plan, data["types"]))
    (FOLDER / "proofs" / f"{name}.jsonl").write_text(cases, "utf-8")
    print(f"{name}: {len(lists['winners'])} winners")


if __name__ == "__main__":
    for name in built_in_names():
        ship(name, sys.argv[1:])
