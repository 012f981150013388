"""Which structs are understood, and what NVRTC says of one. No device is needed."""

import pytest

from workbench.runtime.languages.protocols import Build
from workbench.runtime.structs import fields_of, struct_type


@pytest.mark.parametrize(
    "body",
    [
        "float *p;",
        "int a : 3;",
        "union { int a; float b; };",
        "FIELD(b);",
        "\n#if X\nint b;\n#endif\n",
    ],
)
def test_a_struct_is_refused_whole_if_a_field_might_be_missed(body):
    assert fields_of(f"struct S {{ int first; {body} }};", "S") == ()


def test_nvrtc_tells_a_layout():
    compiler = pytest.importorskip(
        "workbench.runtime.backends.cuda.compiler", reason="no CUDA bindings"
    )
    source = """
    struct In { short a, b; };
    struct __align__(32) S { char c = 1; float4 v; In in[2]; float twice() { return 2 * v.x; } };
    __global__ void k(S s, const S *__restrict__ all) {}"""
    value, pointer = compiler.compile_source(Build(source, ()), "SM9.0").kernels["k"]
    dtype = struct_type(value.layout)
    assert pointer.layout == value.layout
    assert {name: offset for name, (_, offset) in dtype.fields.items()} == {
        "c": 0,
        "v": 16,
        "in": 32,
    }
    assert (dtype.itemsize, dtype["in"].shape, dtype["in"].base.names) == (64, (2,), ("a", "b"))
