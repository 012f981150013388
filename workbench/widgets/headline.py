"""The verdict on one configuration: right or wrong, how fast, and against what."""

from collections.abc import Iterator

from markupsafe import Markup

from ..api.problem import runner_of
from ..runtime.values import Values, canonical, describe
from ..tuning.depths.outcome import Check
from ..tuning.trial import Trial, duration, rate
from .error_map import error_map
from .markup import Figure, cautions, div, figures, heading
from .scene import Scene, explain

_PRINTED_LINES = 8
_FINDINGS = 2
#: What each depth of checking is called, and what it has tried.
_DEPTHS = {
    "quick": (
        "quick check",
        "One set of inputs so far. The full check follows when the knobs rest.",
    ),
    "full": (
        "full check",
        "Several kinds of inputs, and runs in a row. Races and other sizes not yet.",
    ),
    "wide": ("wide check", "Several kinds of inputs, races, other sizes and other scalars."),
}
_VERDICTS = {
    "ok": "Right",
    "invalid": "Not allowed",
    "compile_error": "Doesn't compile",
    "launch_error": "Doesn't launch",
    "wrong": "Wrong",
    "timeout": "Timed out",
    "crashed": "Crashed",
    "error": "Can't run",
}


def _against(trial: Trial, time_ms: float, spread_ms: float, rival: str) -> Figure:
    assert trial.time_ms
    noise = max((trial.spread_ms or 0) + spread_ms, 0.02 * time_ms)
    gain = time_ms - trial.time_ms
    tone = "level" if abs(gain) <= noise else "better" if gain > 0 else "worse"
    return Figure(f"{time_ms / trial.time_ms:.2f}×", rival, tone)


def _rivals(scene: Scene) -> dict[str, Values]:
    rivals = {"default": scene.problem.default}
    if scene.winner and scene.winner.is_of(scene.spec.definition):
        rivals["stored winner"] = scene.winner.config
    return rivals


def comparisons(scene: Scene) -> Iterator[Figure]:
    """Speed-ups over the baselines, the default, the stored winner and the previous edit."""
    if (trial := scene.trial) is None or not trial.time_ms:
        return
    for baseline in scene.ledger.baselines:
        if time_ms := baseline.time_ms:
            label = f"{baseline.name} ({duration(time_ms)})"
            yield _against(trial, time_ms, baseline.trial.spread_ms or 0, label)
    rivals, winner = _rivals(scene), scene.winner
    for name, config in rivals.items():
        if config == scene.config or (other := scene.ledger.latest(config)) is None:
            continue
        if other.time_ms:
            yield _against(trial, other.time_ms, other.spread_ms or 0, f"the {name}")
        else:
            yield Figure(_VERDICTS[other.status], f"at the {name}")
    if winner and "stored winner" not in rivals and winner.time_ms and winner.cache == trial.cache:
        name = "the stored winner (older source)"
        yield _against(trial, winner.time_ms, winner.spread_ms or 0, name)
    if scene.edits and (before := scene.edits[-1].times.get(canonical(scene.config))):
        yield _against(trial, before, trial.spread_ms or 0, "the previous edit")


def _unchecked(scene: Scene) -> str:
    unstated = runner_of(scene.problem).maker.unstated
    if not unstated or len(unstated) == len(scene.spec.base.named("out", "inout")):
        return "No expect: outputs are compared with the default configuration's only."
    return (
        f"No expect for {', '.join(unstated)}: compared with the default configuration's only. "
        "Declare working memory as scratch."
    )


def _from_wide_check(scene: Scene, check: Check) -> Iterator[str]:
    """All but what the verdict's own message says."""
    for finding in check.findings[:_FINDINGS]:
        if not scene.trial or finding.message != scene.trial.message:
            yield finding.message
        yield from map(str, finding.places)
    yield from check.notes


def remarks(scene: Scene) -> list[str]:
    """What a reader must know to trust the verdict."""
    found = [str(d) for d in scene.diagnostics if d.severity == "warning"]
    if len(found) > 3:
        found[2:] = [f"{len(found) - 2} more warnings."]
    if scene.trial and scene.trial.checked_against == "default":
        found.insert(0, _unchecked(scene))
    if scene.trial and scene.trial.ok and scene.trial.output:
        found.append("The time includes printf. Take it out before you tune.")
    found += (each.beside(None)[:400] for each in scene.ledger.baselines if each.message)
    found += _from_wide_check(scene, scene.check) if scene.check else ()
    return [*found, scene.warning] if scene.warning else found


def printed(scene: Scene) -> str:
    """The start of what the kernel printed. The Build tab has more."""
    lines = scene.trial.output.rstrip().splitlines() if scene.trial else []
    shown = [line if len(line) <= 200 else f"{line[:200]}…" for line in lines[:_PRINTED_LINES]]
    return "\n".join(
        shown
        + ["… more in the Build tab, or in the trial's .output"] * (len(lines) > _PRINTED_LINES)
    )


def _speed(scene: Scene, trial: Trial) -> Markup:
    rates = {"GB/s": trial.gb_per_s, "GFLOP/s": trial.gflop_per_s}
    shown = [Figure(rate(value), unit) for unit, value in rates.items() if value]
    return Markup(
        '<div class="wb-speed"><b class="wb-time">{}</b> <span>{}, {} cache</span></div>{}'
    ).format(
        duration(trial.time_ms or 0),
        f"± {duration(trial.spread_ms or 0)}" if trial.samples[1:] else "one run",
        trial.cache,
        figures([*shown, *comparisons(scene)]) + _launches(trial),
    )


def _launches(trial: Trial) -> Markup:
    times = [Figure(duration(each["time_ms"]), each["kernel"]) for each in trial.launches]
    return div("wb-launches", heading("Launches"), figures(times)) if times[1:] else Markup()


def headline(scene: Scene) -> Markup:
    trial = scene.trial
    if trial is None:
        status, message = "error", explain(scene.error) if scene.error else ""
    else:
        status, message = trial.status, trial.message
    if trial and trial.time_ms:
        body = _speed(scene, trial)
    else:
        body = div("wb-message", message)
        if trial and trial.mismatch:
            body += error_map(trial.mismatch)
    if text := printed(scene):
        body += Markup(
            '<pre class="wb-code wb-printed" title="Printed by the kernel">{}</pre>'
        ).format(text)
    verdict = _VERDICTS[status]
    roles = [name for name, config in _rivals(scene).items() if config == scene.config]
    if trial and trial.ok and trial.checked_against == "default":
        verdict = "Unchecked" if scene.config == scene.problem.default else "Matches the default"
    is_limited = bool(trial and trial.ok and scene.check and scene.check.findings)
    depth = Markup()
    if trial and trial.status in ("ok", "wrong"):
        name, tried = _DEPTHS[trial.depth]
        depth = Markup(' <span class="wb-depth" data-depth="{}" title="{}">{}</span>').format(
            trial.depth, tried if trial.ok else "The check that found the fault.", name
        )
    return Markup(
        '<div class="wb-headline" data-status="{status}" data-checked="{checked}" '
        'data-limited="{limited}">'
        '<div><b class="wb-badge">{verdict}</b>{depth}{tags}</div>{body}'
        '<div class="wb-setting">{setting}</div>{remarks}</div>'
    ).format(
        status=status,
        checked=trial.checked_against if trial else "",
        limited=str(is_limited).lower(),
        depth=depth,
        verdict=f"{verdict}, but only here" if is_limited else verdict,
        tags=Markup().join(map(Markup(' <span class="wb-tag">{}</span>').format, roles)),
        body=body,
        setting=describe(scene.config),
        remarks=cautions(remarks(scene)),
    )
