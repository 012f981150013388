"""The header's lookup against Python's, over a database that reaches every branch of both."""

import json
import random
import re
from collections import Counter

import pytest

import workbench as wb
from workbench.runtime import Database, InputError, NotFoundError
from workbench.runtime.binding import bind, obstacle, scope_of
from workbench.runtime.choice import choose
from workbench.runtime.devices import Device, normal_vendor
from workbench.runtime.plan import Point
from workbench.runtime.shipped import built_in
from workbench.runtime.values import c_text, parse_assignments, parse_value
from workbench.store import entries, trials, winners
from workbench.store.rules import Rule, add_rule, add_table_rules, withdraw_rule
from workbench.store.store import Store
from workbench.template.space import complete
from workbench.tuning.requests import Reach
from workbench.tuning.workers.worker import Timeouts

pytestmark = pytest.mark.slow

AWKWARD = '=1+"a\\" */ ??/ /* é\\'
PORTABLE = r"""
#pragma wb option P = 32, 64, 16
#pragma wb option MODE = plain, fancy if P == 64
#pragma wb size m = 1024, n = m // 2
#pragma wb tune ROUTE = direct, split
#pragma wb tune WG = 32, 64, 128, 512
#pragma wb tune DEPTH = 1, 2, 4 if ROUTE == split && n >= 64
#pragma wb tune SCALE = 0.5, 1e-5
#pragma wb let PARTS = max(1, min(DEPTH * max_compute_units, n // 8)) if ROUTE == split
#pragma wb let SKEW = (n - m) // 7 % -5 + n / 3
#pragma wb require m % WG == 0 if WG >= 128
#pragma wb require n != 333
#pragma wb require alpha != 3
#pragma wb arg alpha = 1.5, n = cdiv(n, 4)
#pragma wb flags -DSCALED=@SCALE@ -w if P != 16
#pragma wb out y[m]
#pragma wb in x[m, n]: float32
#pragma wb scratch partial[PARTS, m] if ROUTE == split
#pragma wb launch k: global = m if WG == 64 else cdiv(m, WG) * WG, local = WG
#pragma wb launch k: grid = (PARTS, 2), block = 8, y = partial, alpha = -alpha if ROUTE == split
#define __kernel __global__
// "quotes" \ ??/ ??= */ /* é × %s @nobody@ a@b @@m@ WG SKEW PARTS
__kernel void k(int n, float alpha, __global float *x, __global float *y) { y[0] = SKEW + PARTS; }
"""
OPENCL = PORTABLE.replace("#define __kernel __global__", "")


def limits(group, local, units, gpu=1):
    return {"max_work_group_size": group, "local_mem_size": local} | {
        "max_compute_units": units,
        "is_gpu": gpu,
        "warp_size": 32,
    }


H100 = Device(
    "NVIDIA H100 80GB HBM3", "NVIDIA", "SM9.0", "GPU", "opencl", "1", limits(1024, 49152, 132)
)
CARDS = [
    H100,
    H100._replace(backend="cuda"),
    H100._replace(name="A100", architecture="SM8.0", backend="cuda"),
    Device(AWKWARD, "AMD", "gfx942", "GPU", "opencl", "*/ ??/", limits(512, 65536, 304)),
    Device("pthread-EPYC", "AMD", "", "CPU", "opencl", "3", limits(4096, 1 << 20, 2, 0)),
]
KINDS = [Device(vendor="ARM", type="GPU"), Device(type="CPU"), Device()]
TABLE_ROWS = [*KINDS, Device("EPYC", "AMD", "", "CPU"), Device("", "NVIDIA", "SM8.0", "GPU")]
OPTIONS = [{"P": 32}, {"P": 32}, {"P": 32}, {"P": 64, "MODE": "plain"}, {"P": 64, "MODE": "fancy"}]
SIZES = [16, 64, 96, 128, 256, 1000, 1024, 4096]
NAMES = ["k", "k", "k", AWKWARD, AWKWARD, "gemm", "gemm", "gemv", "bgmv", "table", "timed"]
NAMES += ["covered"] * 2


def reach(rng):
    """No size goes past 2**63, but a product may."""
    most = [256, 4096, 1 << 15, 2**63 - 2, 2**63 - 1]
    sizes = {"m": rng.choice(most), "n": rng.choice([*most, 2.5]), "absent": 1}
    sizes["m * n"] = rng.choice([1 << 14, 1 << 18, 2**63, 2**70, 2**126])
    bounds = [None, [0.0, None], [None, 1.875], [-1e-05, 2.0], [-(2**64), 1e300]]
    scalars = {"alpha": rng.choice(bounds)} if rng.random() < 0.5 else {}
    return Reach(sizes, scalars, "")


def entry(rng, config, name):
    """Those without a reach are as format 1 left them."""
    reached = reach(rng) if name == "covered" or rng.random() < 0.5 else None
    resources = {"local_bytes": rng.choice([0, 0, 40000])}
    trial = wb.Trial(config, "ok", samples=(rng.random(),), resources=resources)
    return winners.Entry(trial, {}, {}, rng.random() < 0.8, reach=reached)


def promote(rng, store, definition, device, at, config, default):
    point = definition.plan.point(at)
    subject = trials.TrialKey(definition, point, device, "cold", "")
    study = trials.begin_study(store, subject, "manual", 0, Timeouts())
    old = winners.current_winner(store, definition.name, point, device)
    both = (entry(rng, each, definition.name) for each in (config, default))
    winners.promote(store, study, *both, old, "stocked")


def stock_template(rng, store, name, text, cards, count):
    def config(route=None):
        route = route or rng.choice(["direct", "split"])
        depth = rng.choice([1, 2, 4]) if route == "split" else 1
        wg, scale = rng.choice([32, 64, 128, 512]), rng.choice([0.5, 1e-5])
        return {"ROUTE": route, "WG": wg, "DEPTH": depth, "SCALE": scale}

    edits = "#define WITHDRAWN", "", "// a comment makes no new source"
    first, old, new = (wb.parse(text + edit, name=name)._definition for edit in edits)
    for number in range(count):
        at = rng.choice(OPTIONS) | {"m": rng.choice(SIZES), "n": rng.choice(SIZES)}
        promote(
            rng,
            store,
            first if number < count / 6 else old if number < count / 2 else new,
            rng.choice(cards),
            at,
            config(),
            config(),
        )
    for device in [*cards, *KINDS, cards[0], cards[1]]:
        rule = Rule("m * n / 3", rng.choice([0, 1e4, 1e5]), {"ROUTE": "direct"}, {"ROUTE": "split"})
        sides = {"below": config("direct"), "above": config("split")}
        kept = {side: entry(rng, own, name) for side, own in sides.items() if rng.random() < 0.6}
        source = first if device is cards[-1] else new
        measured = rng.choice([None, (1e3, 1e6), (64 * 64 / 3, 1024 * 1024 / 3), (1e-5, 1e30)])
        add_rule(store, source, OPTIONS[0], device, rule, kept, measured)
    withdraw_rule(store, name, OPTIONS[0], cards[1])


def stock_imports(rng, store, gemm):
    def section(name, options, sizes, device, time):
        best = entries.Result({"WGS": rng.randrange(99), AWKWARD: "a, 'b'"}, time_ms=time)
        return entries.Section(name, Point(options, sizes), device, best)

    places = [
        *TABLE_ROWS,
        *(card._replace(backend="", limits={}, driver="") for card in CARDS[2:4]),
    ]
    sections = [section("table", {"PRECISION": p}, {}, d, None) for p in (16, 32) for d in places]
    for _ in range(30):
        options = rng.choice([{"PRECISION": 32}, {"PRECISION": 64, "P": 32}])
        sizes = {name: rng.choice(SIZES) for name in rng.choice(["mn", "mn", "m", ""])}
        sections.append(
            section("timed", options, sizes, rng.choice(places), rng.choice([None, 1.5, 2.5]))
        )
    sides = {"ROUTE": "direct"}, {"ROUTE": "indirect"}
    options = gemm.plan.point({}).options
    rules = [(options, d, Rule("m * n * k", rng.choice(SIZES) ** 3, *sides)) for d in TABLE_ROWS]
    with store.writing() as transaction:
        entries.add_sections(transaction, sections, "clblast-header")
        add_table_rules(transaction, gemm, rules, "clblast-header")
    add_rule(store, gemm, options, CARDS[2], Rule("m * n * k", 1e8, *sides), {})


@pytest.fixture(scope="module")
def folder(tmp_path_factory, header):
    folder, rng = tmp_path_factory.mktemp("lookup"), random.Random(8)
    store = Store(db := folder / "db.sqlite")
    stock_template(rng, store, "k", PORTABLE, CARDS, 60)
    stock_template(rng, store, AWKWARD, OPENCL, [CARDS[0], *CARDS[3:]], 12)
    stock_template(rng, store, "covered", PORTABLE, CARDS, 30)
    gemm = wb.load("gemm")._definition
    for card in CARDS:
        at = dict.fromkeys("mnk", rng.choice(SIZES))
        config = complete(scope_of(gemm.plan, card.limits, *gemm.plan.point(at)), {})
        promote(rng, store, gemm, card, at, config, config)
    stock_imports(rng, store, gemm)
    texts = [
        header(folder / f"{name or 'all'}.h", name, db) for name in (None, "gemv", "bgmv", "k")
    ]
    includes = "".join(f'#include "{name}.h"\n' for name in ("all", "gemv", "bgmv", "k", "all"))
    functions = sorted(set(re.findall(r"wb_kernel_\w+\(\)(?=:)", "".join(texts))))
    (folder / "kernels.h").write_text(f"{includes}#define KERNELS {', '.join(functions)}\n")
    return folder


def invent_device(rng):
    device = rng.choice(CARDS)
    changes = {
        "name": ["", "", "other", device.name.swapcase().replace("É", "é")],
        "vendor": ["", "ARM", "NVIDIA Corporation", "Advanced Micro Devices, Inc.", "Charm"],
        "architecture": ["", "sm8.0", "gfx90a"],
        "type": ["", "CPU", "ACCELERATOR"],
        "backend": ["", "cuda", "opencl"],
        "limits": [{}, {}, limits(64, 16384, 8), {"local_mem_size": 49152}],
    }
    chances = {"name": 0.7}
    drawn = {k: rng.choice(v) for k, v in changes.items() if rng.random() < chances.get(k, 0.3)}
    return device._replace(**drawn)


def invent_problem(rng, name):
    if base := built_in(name):
        at = {d.name: rng.choice(d.values) for d in base.plan.of("option") if rng.random() < 0.2}
        near = [winner["sizes"] for winner, _ in base.all_winners()] + [base.plan.point({}).sizes]
        sizes = rng.choice(near)
    else:
        at = dict(rng.choice([*OPTIONS * 4, {}, {"P": 16}, {"P": 8}, {"MODE": "fancy"}]))
        sizes = {"m": rng.choice(SIZES), "n": rng.choice(SIZES)}
    if name in ("table", "timed"):
        at = rng.choice([{}, {}, {"P": 32}, *({"PRECISION": p} for p in (16, 32, 32, 64))])
    if rng.random() < 0.7:
        sizes = {
            k: int(v * rng.choice([1, 1, 2, 0.5, 8, 2 ** rng.uniform(-5, 5)]))
            for k, v in sizes.items()
        }
    at |= {size: value for size, value in sizes.items() if rng.random() < 0.9}
    if rng.random() < 0.05:
        at = {key: value for key, value in at.items() if key not in sizes}
    if rng.random() < 0.08:
        key = rng.choice([*sizes, *sizes, *sizes, "WG", "precison", "other"])
        at[key] = rng.choice([0, 333, 333, 64.0, 2.5, -1, "word", 2**62, 2**63 - 1, 2**63])
    return at


def spelt(values):
    return ", ".join(f"{name}={value}" for name, value in values.items())


def read(text):
    quoted = r"'((?:[^'\\]|\\.)*)'"
    text = text and re.sub(quoted, lambda match: re.sub(r"\\(.)", r"\1", match[1]), text)
    return text and {name: parse_value(value) for name, value in parse_assignments(text).items()}


def bound(database, selection, device, at, scalars):
    """What `answer.c` prints of a binding, for a device whose limits are known."""
    point = database._catalogue.current(selection.name, device.backend).plan.point(at)
    scope = scope_of(selection._plan, device.limits, *point, selection.config, scalars)
    if obstacle(scope):
        raise InputError("refused")
    binding = bind(scope, scalars)
    found = [binding.build.source, " ".join(binding.build.flags)]
    for name, buffer in binding.buffers.items():
        found += [name, buffer.role, list(buffer.shape), buffer.stated_type]
    for launch in binding.launches:
        values = {name: c_text(value) for name, value in (binding.scalars | launch.scalars).items()}
        found += [launch.kernel, list(launch.global_size), list(launch.local_size or ())]
        found += [launch.shared_bytes, values]
    return found


def in_python(database, name, device, at, scalars):
    found = []
    try:
        s = database.lookup(name, own := device._replace(vendor=normal_vendor(device.vendor)), **at)
        if s._plan.code and not at.keys() & (point := s._plan.point(at)).sizes.keys():
            # The header may go on to launch at the default sizes, so those must have been checked.
            try:
                s = choose(database._catalogue, name, own, point, False, lambda s: s.unchecked)
            except NotFoundError as error:
                return [re.search(r": (it was checked only .*)\. Tune it", str(error))[1]]
        if s.unchecked:  # which `db.kernel` refuses
            return [s.unchecked]
        rule = s.rule or {"expression": None, "value": 0, "threshold": 0}
        found += [
            sorted(spelt(s.config).split(", ")),
            dict(s.options),
            s.device_match,
            s.size_match,
        ]
        found += [s.tuned_device, s.tuned_sizes and dict(s.tuned_sizes), s.checked_against]
        found += [s.source_hash, s.imported, rule["expression"], s.time_ms or 0, s.outdated]
        found += [s.shipped, float(rule["value"]), rule["threshold"]]
        if scalars is not None:
            found += bound(database, s, device, at, scalars)
    except (NotFoundError, InputError) as error:
        return [*found, 1 if isinstance(error, NotFoundError) else 2]
    return [*found, 0]


def in_c(line):
    *found, message, status = json.loads(line)
    assert bool(message) == bool(status)
    if unchecked := re.search(r": (it was checked only .*)\. Tune it", message):
        assert (found, status) == ([], 1)
        return [unchecked[1]]
    if found:
        found[0], found[1], found[5] = (
            sorted(found[0].split(", ")),
            read(found[1]) or {},
            read(found[5]),
        )
        found[13] = float(found[13])
        for index in range(17, len(found)):
            if isinstance(found[index - 1], int):
                found[index] = parse_assignments(found[index])
    return [*found, status]


def request_line(name, device, at, scalars):
    fields = device.name, device.vendor, device.architecture, device.type, device.backend
    last = "-" if scalars is None else spelt(scalars)
    return "\t".join((name, *fields, spelt(device.limits), spelt(at), last))


@pytest.fixture(scope="module")
def queries(folder):
    """10,000 requests, each with Python's answer. Some go on to the source and the launches."""
    rng, found = random.Random(8), []
    with Database(folder / "db.sqlite") as database:
        for _ in range(10_000):
            name, device = rng.choice(NAMES), invent_device(rng)
            at, scalars = invent_problem(rng, name), None
            small = all(isinstance(value, str) or value < 2**24 for value in at.values())
            if len(device.limits) > 1 and small and name not in ("table", "timed"):
                own = {"scale" if name == "bgmv" else "alpha": rng.choice([2, 3, -0.25])}
                scalars = rng.choice([{}, own, *[None] * (20 if built_in(name) else 2)])
            request = name, device, at, scalars
            found.append((request_line(*request), in_python(database, *request)))
    return found


@pytest.fixture(scope="module", params=["c", "c++"])
def program(request, folder, build):
    return build(folder, "answer.c", language=request.param)


def test_it_agrees_with_python_on_10000_random_requests(queries, program):
    answers = program(lines=(line for line, _ in queries))
    for (line, expected), answer in zip(queries, answers, strict=True):
        assert in_c(answer) == expected, f"{line}\n{answer[-600:]}"


def test_those_requests_reach_every_kind_of_answer(queries):
    seen = Counter()
    for _, found in queries:
        seen["status", len(found) > 1, found[-1]] += 1
        seen.update(re.findall(r"only with|up to m \* n|up to m =", str(found[-1])))
        if len(found) > 1:
            origin = "imported" if found[8] else "shipped" if found[12] else "own"
            seen.update([(origin, found[2]), (origin, found[3]), (origin, "rule", bool(found[9]))])
            seen.update([("rule", found[2])] * bool(found[9]))
    kinds = "device", "architecture", "vendor", "type", "default"
    origins = "own", "shipped", "imported"
    wanted = [
        (origin, match) for origin in origins for match in (*kinds, "exact", "nearest", "any")
    ]
    wanted += [("rule", kind) for kind in kinds] + [("shipped", "rule", True)]
    wanted += ["only with", "up to m * n", "up to m ="]
    wanted += [("status", False, 1), ("status", False, 2), ("status", True, 2)]
    assert [kind for kind in wanted if seen[kind] < 10] == []


def test_a_bad_request_gets_a_message_that_names_the_cause(program):
    cases = [
        (H100, "WG=1", "-", "'WG' is a knob"),
        (H100, "P=8", "-", "listed values: 32, 64, 16"),
        (H100, "m", "-", "not NAME=VALUE"),
        (H100, "m=1,m=2", "-", "given twice"),
        (H100, "m=", "-", "value is missing"),
        (H100, "m='1", "-", "quote is not closed"),
        (H100, "m=(1, 2", "-", "bracket is not closed"),
        (H100, "n=333", "-", "require n != 333 fails"),
        (H100, "P=16", "-", "never tuned with these options"),
        (H100._replace(type="TPU"), "", "-", "Unknown device type 'TPU'"),
        (H100._replace(backend="hip"), "", "-", "Unknown driver 'hip'"),
        (H100, "", "beta=1", "no scalar argument 'beta'"),
        (H100, "", "m=1", "Give it to the lookup"),
        (H100, "", "alpha=two", "must be a number"),
    ]
    lines = [f"{request_line('k', d, {}, {})[:-1]}{at}\t{scalars}" for d, at, scalars, _ in cases]
    for answer, (*_, words) in zip(program(lines=lines), cases, strict=True):
        assert words in json.loads(answer)[-2]


@pytest.mark.parametrize(
    ("name", "route"), [("mma_gemm", "INSTRUCTION=wgmma"), ("mx_flatmm", "WGMMA=1")]
)
def test_it_passes_over_a_route_that_needs_tensor_maps(name, route, header, build, tmp_path):
    kernel = re.search(r"wb_kernel_\w+\(\)(?=:)", header(tmp_path / "one.h", name))[0]
    (tmp_path / "kernels.h").write_text(f'#include "one.h"\n#define KERNELS {kernel}\n')
    winner, card = max(
        built_in(name).all_winners(), key=lambda w: (w[1].backend == "cuda", w[0]["sizes"]["m"])
    )
    at = winner["options"] | winner["sizes"]
    assert route in spelt(Database().lookup(name, card, **at).config)
    older = Device("", "NVIDIA", "SM8.0", "GPU", "cuda")
    lines = [request_line(name, card, at, {}), request_line(name, older, at, None)]
    answers = [*map(in_c, build(tmp_path, "answer.c")(lines=lines))]
    assert [(route in config, status) for config, *_, status in answers] == [(False, 0)] * 2
    assert answers[1] == in_python(Database(), name, older, at, None)
