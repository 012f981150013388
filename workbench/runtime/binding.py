"""A plan at one point and one configuration: the exact source, buffers and launches."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from .errors import Location, TemplateError
from .languages.protocols import CLUSTERS, PROGRAMS, SHARED_BYTES, Build
from .plan import BUFFER_ROLES, Directive, Plan, Point, Scope
from .relayout import Relayout, relayout
from .tensor_maps import TensorMap, tensor_map
from .values import Values, c_text

GEOMETRY = ("global", "local", "grid", "block")
#: The settings of a launch that need the feature `CLUSTERS`.
COOPERATION = ("cluster", "cooperative")
#: The kinds of directives whose names a launch can give to a parameter.
PASSED = (*BUFFER_ROLES, "tensor_map", "struct")
#: The most blocks in a cluster on any card so far.
_LARGEST_CLUSTER = 16


class Buffer(NamedTuple):
    role: str
    shape: tuple[int, ...]
    #: The type stated in the directive, if any.
    stated_type: str
    where: Location

    def nbytes(self, dtype: Any) -> int:
        return math.prod(self.shape) * int(dtype.itemsize)


class Launch(NamedTuple):
    #: Empty when the source has a single kernel.
    kernel: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    #: Parameters that this launch feeds from a buffer or a tensor map of another name.
    buffers: dict[str, str]
    #: Parameters that this launch gives values of their own.
    scalars: dict[str, Any]
    where: Location
    #: Dynamic shared memory.
    shared_bytes: int
    #: The blocks of a cluster along each axis, if there are clusters.
    cluster: tuple[int, ...]
    #: None if the launch doesn't say.
    cooperative: bool | None
    #: Whether it counts programs, and so may have scalars that the compiler builds in.
    has_programs: bool = False


class Fields(NamedTuple):
    """What a `dict` gives a struct, by the paths of its fields."""

    texts: dict[str, str]
    #: Those that get a buffer's address, and those that get a value.
    buffers: dict[str, str]
    scalars: dict[str, Any]
    where: Location


class BoundPlan(NamedTuple):
    build: Build
    buffers: dict[str, Buffer]
    launches: tuple[Launch, ...]
    scalars: dict[str, Any]
    #: What `type` directives say that C type names hold.
    types: dict[str, str]
    #: Buffers whose every declaration has a false condition. They are passed as null.
    absent: frozenset[str]
    #: The `out` and `scratch` buffers that each run starts by setting to zero.
    zeroed: tuple[str, ...]
    #: None for a map whose conditions are false, or whose buffer is absent. It is passed as zeros.
    maps: dict[str, TensorMap | None]
    structs: dict[str, Fields]
    #: How the kernels want those inputs that have a `prepare`.
    layouts: dict[str, Relayout]
    config: Values

    def stored_shape(self, name: str) -> tuple[int, ...]:
        """A buffer's shape on the device."""
        return (self.layouts.get(name) or self.buffers[name]).shape


def bind(scope: Scope, overrides: Mapping[str, Any] | None = None) -> BoundPlan:
    """Evaluate a whole plan. `overrides` replace the values of `arg` directives."""
    plan = scope.plan
    given = overrides or {}
    scalars = {name: scope.find(name) for name in plan.names("size", "option")}
    for name, directive in scope.named("arg").items():
        scalars[name] = given[name] if name in given else scope.value(directive)
    declared = buffers(scope, *BUFFER_ROLES)
    return BoundPlan(
        render(scope),
        declared,
        launches(scope),
        {name: value for name, value in scalars.items() if value is not None},
        {name: directive.values[0] for name, directive in scope.named("type").items()},
        frozenset(plan.names(*BUFFER_ROLES)) - declared.keys(),
        zeroed(scope, declared),
        _maps(scope, declared),
        {name: _fields(scope, directive) for name, directive in scope.named("struct").items()},
        layouts(scope, declared),
        {name: scope.find(name) for name in plan.names("tune")},
    )


def _fields(scope: Scope, directive: Directive) -> Fields:
    texts, names = directive.settings, scope.plan.names(*BUFFER_ROLES)
    addressed = {path: text for path, text in texts.items() if text in names}
    scalars = {p: scope.value(directive, text) for p, text in texts.items() if p not in addressed}
    return Fields(texts, addressed, scalars, directive.where)


def layouts(scope: Scope, declared: Mapping[str, Buffer]) -> dict[str, Relayout]:
    return {
        name: relayout(scope, directive, declared[name].shape)
        for name, directive in scope.named("prepare").items()
        if name in declared
    }


def _maps(scope: Scope, declared: Mapping[str, Buffer]) -> dict[str, TensorMap | None]:
    found: dict[str, TensorMap | None] = dict.fromkeys(scope.plan.names("tensor_map"))
    stored: dict[str, Buffer | Relayout] = {**declared, **layouts(scope, declared)}
    for name, directive in scope.named("tensor_map").items():
        if buffer := stored.get(directive.values[0]):
            found[name] = tensor_map(scope, directive, buffer.shape)
    return found


def zeroed(scope: Scope, declared: Mapping[str, Buffer]) -> tuple[str, ...]:
    """An `init` is Python and is never run here. Only the text `0` means anything to a launch."""
    own = [name for name, buffer in declared.items() if buffer.role in ("out", "scratch")]
    starts = {
        d.name: d.values[0] for d in scope.plan.of("init") if d.name in own and scope.holds(d)
    }
    return tuple(name for name, text in starts.items() if text == "0")


def buffers(scope: Scope, *roles: str) -> dict[str, Buffer]:
    return {
        name: Buffer(
            d.kind,
            tuple(scope.count(d, text) for text in d.values),
            d.settings.get("type", ""),
            d.where,
        )
        for name, d in scope.named(*roles).items()
    }


def render(scope: Scope) -> Build:
    return scope.plan.language.render(scope)


def launches(scope: Scope) -> tuple[Launch, ...]:
    return tuple(_launch(scope, directive) for directive in scope.active("launch"))


def cooperation(plan: Plan, launch: Directive) -> dict[str, str]:
    """A launch's `cluster` and `cooperative`. Set to a buffer, either is a kernel's parameter."""
    given = launch.settings.items() if CLUSTERS in plan.language.features else ()
    return {k: text for k, text in given if k in COOPERATION and text not in plan.names(*PASSED)}


def _launch(scope: Scope, directive: Directive) -> Launch:
    def extents(key: str) -> tuple[int, ...]:
        if (text := directive.settings.get(key)) is None:
            return ()
        value = scope.value(directive, text)
        items = value if isinstance(value, tuple) else (value,)
        if not 1 <= len(items) <= 3:
            raise TemplateError(f"'{key}' needs one to three extents.", directive.where)
        return tuple(scope.count(directive, text, item) for item in items)

    has_programs = PROGRAMS in scope.plan.language.features
    geometry = ("grid",) if has_programs else GEOMETRY
    grid, total = extents("grid"), extents("global")
    local = (1,) if has_programs else extents("local") or extents("block")
    rank = max(len(grid), len(total), len(local))
    grid, total, local = (e and e + (1,) * (rank - len(e)) for e in (grid, total, local))
    if grid:
        total = tuple(groups * size for groups, size in zip(grid, local, strict=True))
    together = cooperation(scope.plan, directive)
    cluster = extents("cluster") if "cluster" in together else ()
    cooperative = scope.value(directive, together.get("cooperative", "0"))
    if cooperative not in (0, 1):
        raise TemplateError(f"cooperative = {cooperative!r} must be 1 or 0.", directive.where)
    own = {k: text for k, text in directive.settings.items() if k not in (*geometry, *together)}
    shared = 0
    if SHARED_BYTES in scope.plan.language.features and (text := own.pop("shared", "")):
        shared = scope.value(directive, text) and scope.count(directive, text)
    names = scope.plan.names(*PASSED)
    renamed = {key: text for key, text in own.items() if text in names}
    scalars = {key: scope.value(directive, text) for key, text in own.items() if key not in renamed}
    return Launch(
        scope.kernel(directive),
        total,
        local or None,
        renamed,
        scalars,
        directive.where,
        int(shared),
        cluster if math.prod(cluster) > 1 else (),
        bool(cooperative) if "cooperative" in together else None,
        has_programs,
    )


def _misfit_cluster(launch: Launch) -> str | None:
    cluster = f"cluster = ({c_text(launch.cluster)})"
    if launch.local_size is None:
        return f"{cluster} counts blocks, so the launch needs 'block' too"
    if math.prod(launch.cluster) > _LARGEST_CLUSTER:
        return f"{cluster} exceeds the limit of {_LARGEST_CLUSTER} blocks"
    grid = tuple(n // size for n, size in zip(launch.global_size, launch.local_size, strict=True))
    if any(blocks % side for blocks, side in zip((*grid, 1, 1), launch.cluster, strict=False)):
        return (
            f"grid = ({c_text(grid)}) is not a multiple of {cluster}; "
            "round it up with cdiv(grid, cluster) * cluster"
        )
    return None


def obstacle(scope: Scope) -> str | None:
    """Why a configuration can't run at this point on this device, short of building it."""
    try:
        if reason := scope.violation():
            return reason
        planned = launches(scope)
        _maps(scope, buffers(scope, *BUFFER_ROLES))
    except TemplateError as error:
        return str(error)
    if not planned:
        return "No launch directive's condition holds."
    limit = scope.find("max_work_group_size") or math.inf
    for launch in planned:
        total, local, where = launch.global_size, launch.local_size, launch.where
        if local and math.prod(local) > limit:
            return (
                f"{where}: a work-group of {math.prod(local)} exceeds the device's limit of {limit}"
            )
        if local and any(g % size for g, size in zip(total, local, strict=True)):
            return (
                f"{where}: global = {c_text(total)} is not a multiple of local = {c_text(local)}; "
                "round it up with cdiv(global, local) * local"
            )
        if launch.cluster and (reason := _misfit_cluster(launch)):
            return f"{where}: {reason}"
    return None


def hopeless(plan: Plan, point: Point) -> str | None:
    """A `require` that these sizes and options fail, whatever the knobs and the device."""
    scope = scope_of(plan, {}, *point)
    for directive in plan.of("require"):
        with suppress(TemplateError):  # it reads a knob or a limit
            if scope.holds(directive) and not scope.value(directive):
                return f"{directive.where}: require {directive.values[0]} fails"
    return None


def work(scope: Scope, kind: str) -> float | None:
    """The `flops`, `bytes` or `cost` that the template declares."""
    directive = scope.named(kind).get("")
    if directive is None:
        return None
    amount = scope.value(directive)
    if not isinstance(amount, (int, float)) or not 0 <= amount < math.inf:
        raise TemplateError(f"'{kind}' gives {amount!r}, not a number from 0 up.", directive.where)
    return float(amount)


def scope_of(plan: Plan, limits: Mapping[str, int], *values: Mapping[str, Any]) -> Scope:
    """A scope in which the user's names win over device limits of the same name."""
    if "warp_size" in limits and "compute_capability" not in limits:  # as older files have them
        limits = {**limits, "compute_capability": 80 if limits["warp_size"] == 32 else 0}
    visible = {name: limit for name, limit in limits.items() if name not in plan.definitions}
    return Scope(plan, visible, *values)
