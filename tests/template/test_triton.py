"""Reading Triton, which takes no Triton."""

import sys

import pytest

import workbench as wb
from workbench.api.template import definition_of
from workbench.runtime.binding import bind, scope_of
from workbench.runtime.devices import Device
from workbench.runtime.discovery import present_devices
from workbench.runtime.languages.triton.compilers import version
from workbench.runtime.languages.triton.instances import Instance
from workbench.template.readers.triton.suggestions import missing_directives
from workbench.tuning.spec import ProblemSpec

HEAD = """\
# pragma wb size n = 1000
# pragma wb in x[n]
# pragma wb out y[n]: float16
# pragma wb launch k: grid = cdiv(n, B)  # one program a block
"""
IMPORTS = "import torch, triton\nimport triton.language as tl\n"
KERNEL = """\
@triton.jit
def k(x, y, n, B: tl.constexpr):
    i = tl.program_id(0) * B + tl.arange(0, B)
    if n > 0:
        i += 0
    tl.store(y + i, tl.load(x + i))
"""
KNOB = "#pragma wb tune B = 64, 128\n"
PLAIN = HEAD + KNOB + IMPORTS + KERNEL


def spec_of(text, **at):
    definition = definition_of(wb.parse(text))
    return ProblemSpec(definition, definition.plan.point(at), Device())


def instance_of(text, config=None, **at):
    spec = spec_of(text, **at)
    return Instance.from_json(bind(spec.scope(spec.complete(config or {}))).build.kernels[0])


def tuned(configs, more="", before=""):
    return f"{HEAD}{IMPORTS}{before}@triton.autotune({configs}, key=['n']{more})\n{KERNEL}"


def test_types_and_constants_follow_the_directives():
    found = instance_of(PLAIN + "#pragma wb tune num_warps = 8\n", n=1024)
    assert found.types == {"x": "*fp32", "y": "*fp16", "n": "i32", "B": "constexpr"}
    assert (found.constants, found.options) == ({"B": 64}, {"num_warps": 8})
    assert found.divisible == ["x", "y", "n"]
    assert instance_of(PLAIN, n=2**31 + 1)[1:4:2] == (found.types | {"n": "i64"}, ["x", "y"])
    unmarked = PLAIN.replace("@triton.jit", "@triton.jit(do_not_specialize=['n'])")
    assert instance_of(unmarked, n=1024).divisible == ["x", "y"]


def test_pythons_words_reach_the_kernel():
    text = PLAIN.replace("B: tl.constexpr", "B: tl.constexpr, w, T: tl.constexpr, F: tl.constexpr")
    text += "#pragma wb arg w = None\n#pragma wb option T = tl.float16, tl.float32\n"
    text += "#pragma wb let F = \\\n#   triton.next_power_of_2(n)\n"
    assert instance_of(text).constants == {"B": 64, "w": None, "T": "tl.float16", "F": 1024}


def test_comments_and_host_code_keep_the_identity_but_indentation_does_not():
    def identity(text):
        return definition_of(wb.parse(text)).plan.identity

    same = PLAIN.replace("i += 0", "i+=0  # nothing\n").replace("    ", "  ") + "print(torch)\n"
    assert identity(same) == identity(PLAIN)
    assert identity(PLAIN.replace("    tl.store", "        tl.store")) != identity(PLAIN)


def test_a_used_file_is_never_run_and_its_imports_are_followed(tmp_path):
    (package := tmp_path / "theirs").mkdir()
    (package / "helpers.py").write_text(
        f"{IMPORTS}raise SystemExit\nSCALE: tl.constexpr = 2 ** 3\n"
        "@triton.jit\ndef scaled(v):\n    return v * SCALE\n"
    )
    (package / "kernels.py").write_text(
        "from theirs.compat import tl, triton\nfrom . import helpers\nopen('ran', 'w')\n"
        f"x = torch.rand(3, device='cuda')\n{KERNEL}".replace("tl.load(x + i)", "helpers.scaled(i)")
    )
    plan = spec_of(f"#pragma wb use theirs/kernels.py\n{HEAD}{KNOB}").plan
    assert "SCALE = tl.constexpr(8)" in plan.code
    assert "torch" not in plan.code
    lines = plan.code.split("\n")
    assert plan.locate(lines.index("    return v * SCALE") + 1)[:2] == ("helpers.py", 7)
    assert not (tmp_path / "ran").exists()
    assert "theirs" not in sys.modules


CONFIGS = """\
def is_hip():
    return triton.runtime.driver.active.get_current_target().backend == "hip"
def every():
    found = []
    for size in (128, 64, 32):
        found += [triton.Config({"B": size}, num_warps=w) for w in ([1] if is_hip() else [8, 4])]
    return found
def keep(conf):
    is_hopper = torch.cuda.get_device_capability()[0] == 9
    return not (is_hopper and conf.kwargs["B"] < 16 * conf.num_warps)
"""


def test_the_autotuners_configurations_are_the_space():
    spec = spec_of(tuned("list(filter(keep, every()))", before=CONFIGS))
    assert {(c["B"], c["num_warps"]) for c in spec.space} == {(128, 8), (128, 4), (64, 4)}
    assert spec.space.default == {"B": 128, "num_warps": 8, "num_stages": 3}
    assert spec.complete({"B": 64})["num_warps"] == 4


def test_a_grid_may_divide_by_the_autotuners_knob():
    spec = spec_of(tuned(ONE).replace("cdiv(n, B)", "n // B"))
    assert bind(spec.scope(spec.usual)).launches[0].global_size == (15,)


def test_with_declared_knobs_they_are_starting_points():
    text = tuned("list(filter(keep, every()))", before=CONFIGS) + "#pragma wb tune B = 256, 64\n"
    spec = spec_of(text)
    assert len([*spec.space]) == 4
    assert spec.starts == [{"B": 64, "num_warps": 4, "num_stages": 3}]


def test_each_autotuned_kernel_has_knobs_of_its_own():
    second = f"@triton.autotune([triton.Config({{'B': 500}}, 2)], key=[])\n{KERNEL}"
    text = tuned(ONE) + second.replace("def k", "def j") + "#pragma wb launch j: grid = n // B\n"
    spec = spec_of(text)
    assert (spec.usual["B"], spec.usual["B_j"]) == (64, 500)
    bound = bind(spec.scope(spec.usual))
    assert [launch.global_size for launch in bound.launches] == [(16,), (2,)]
    assert [Instance.from_json(k).options["num_warps"] for k in bound.build.kernels] == [4, 2]


def test_heuristics_follow_sizes_and_knobs():
    rules = "{'E': lambda a: a['n'] % a['B'] == 0 and a['x'].stride(0) == 1, 'num_warps': warps}"
    before = "def warps(a):\n    if a['x'].shape[0] > 512:\n        return 8\n    return 2\n"
    kernel = KERNEL.replace("B: tl.constexpr", "B: tl.constexpr, E: tl.constexpr")
    text = f"{HEAD}{KNOB}{IMPORTS}{before}@triton.heuristics({rules})\n{kernel}"
    assert instance_of(text, n=192)[2::2] == ({"B": 64, "E": True}, {"num_warps": 2})
    assert instance_of(text, {"B": 128}, n=576)[2::2] == ({"B": 128, "E": False}, {"num_warps": 8})


def test_a_pre_hook_may_set_the_block_shape_of_descriptors():
    before = (
        "from triton.tools.tensor_descriptor import TensorDescriptor\n"
        "def hook(args):\n    if not isinstance(args['x'], TensorDescriptor):\n        return\n"
        "    if args['n'] > 100:\n        args['x'].block_shape = [args['B']]\n"
        "    else:\n        args['x'].block_shape = [16]\n"
    )
    text = tuned("[triton.Config({'B': b}, pre_hook=hook) for b in (64, 32)]", before=before)
    assert instance_of(text).types["x"] == "*fp32"
    text = text.replace("in x[n]", "in z[n]\n#pragma wb arg x = tensor_map(z, box=8)")
    assert instance_of(text, {"B": 32}).types["x"] == "tensordesc<fp32[32]>"
    assert instance_of(text, n=64).types["x"] == "tensordesc<fp32[16]>"


ONE = "[triton.Config({'B': 64})]"


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        (PLAIN.replace("n > 0:", "n > 0"), 11, "not valid Python"),
        (PLAIN.replace("launch k", "launch q"), 4, "no @triton.jit function 'q'"),
        (PLAIN.replace("B)  #", "B), block = 4  #"), 4, "only a grid"),
        (PLAIN.replace("B)  #", "B), num_wraps = 4  #"), 4, "'num_warps'"),
        (PLAIN.replace("x, y, n,", "x, y, n, stride,"), 4, "no value for stride"),
        (PLAIN + "#pragma wb flags -O3\n", 14, "no flags"),
        (PLAIN + "#pragma wb use absent.py\n", 14, "Can't find 'absent.py'"),
        (PLAIN.replace("* B", "* W") + "W = torch.ones(1).item()\n", 10, "calls torch.ones"),
        (PLAIN.replace("@triton.jit", "@torch.compile\n@triton.jit"), 8, "@torch.compile"),
        (tuned("[triton.Config({'B': 4}, pre_hook=lambda a: a['y'].zero_())]"), 7, "pre_hook"),
        (tuned(ONE, ", pre_hook=print"), 7, "pre_hook"),
        (tuned(ONE, ", post_hook=print"), 7, "post_hook"),
        (tuned("torch.load('configs')"), 7, "calls torch.load"),
        (tuned("spin()", before="def spin():\n    while True:\n        pass\n"), 10, "steps"),
        (tuned("[0] * 10**9"), 7, "too large"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_what_cannot_be_honoured_is_refused_at_its_line(text, line, said):
    with pytest.raises(wb.TemplateError, match=said) as error:
        wb.parse(text)
    assert error.value.where[:2] == ("<text>", line)


def test_the_suggested_directives_can_be_pasted():
    text = (IMPORTS + KERNEL).replace("B", "BLOCK")
    plan = spec_of(f"{missing_directives(spec_of(text).plan)}\n{text}").plan
    scope = scope_of(plan, {}, *plan.point({}), {"BLOCK": 128})
    assert {name: b.role for name, b in bind(scope).buffers.items()} == {"x": "in", "y": "out"}


def test_nothing_is_suggested_that_the_autotuner_gives():
    assert "tune" not in missing_directives(spec_of(tuned(ONE).removeprefix(HEAD)).plan)


@pytest.mark.skipif(bool(version()), reason="Triton is here, as beside a CUDA build of torch")
def test_without_triton_there_is_no_interpreter_and_the_error_names_the_extra():
    assert not present_devices(["interpreter"])
    with pytest.raises(wb.WorkbenchError, match=r"\[triton\]"):
        wb.parse(PLAIN).at().run()
