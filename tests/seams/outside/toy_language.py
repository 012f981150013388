"""A language from outside the package, for the toy driver and for OpenCL. A kernel is one line:

    kernel twice(x, y) repeats 3: 2 * x  -- the last buffer gets the expression's value

Knobs are written as `@NAME@`, and the count of elements is the size `n`.
"""

import json
import os
import re

from workbench.runtime import BuildError, registry
from workbench.runtime.backends.protocols import Compiled, Parameter
from workbench.runtime.languages.protocols import CODE_NAME, Build
from workbench.runtime.plan import PLACEHOLDER
from workbench.template.readers.source import Source, Span

KERNEL = re.compile(r"(?m)^kernel (\w+)\((.*?)\) repeats (\d+): (.*)")
DIRECTIVE = re.compile(r"(?m)^-- wb (.*)")


def bare(code):
    return re.sub(r"--.*", lambda comment: " " * len(comment[0]), code)


def read(file, search):
    if not re.search(r"(?m)^kernel \w+\(.*\) repeats", file.text):
        return None
    directives = [Span(line[1], file, line.start(1)) for line in DIRECTIVE.finditer(file.text)]
    return Source(
        file.text.splitlines(keepends=True),
        [(1, file.name, file.first_line)],
        directives,
        language="toy",
        bare=bare(file.text),
    )


def parsed(build):
    if not (found := KERNEL.search(bare(build.source))):
        line = build.source[: build.source.index("\nkernel")].count("\n") + 2
        raise BuildError(f"{CODE_NAME}:{line}:1: error: this is no kernel")
    return found[1], found[2].split(", "), int(found[3]), found[4].strip()


class ForTheToy:
    def identity(self, device):
        return f"toy {os.environ.get('TOY_VERSION', 1)}"

    def compile(self, build, device, typedefs, queue):
        name, buffers, rounds, expression = parsed(build)
        parameters = [Parameter(b, "global", "float", "float32", 1, False) for b in buffers]
        parameters.append(Parameter("n", "value", "int", "int32", 1, False))
        expression += " + 1" * (os.environ.get("TOY_VERSION") == "faulty")
        program = json.dumps({"buffers": buffers, "rounds": rounds, "expression": expression})
        return Compiled(build, program.encode(), {name: tuple(parameters)}, {}, "", {})


class ThroughC:
    def identity(self, device):
        return f"toy through {device.driver}"

    def compile(self, build, device, typedefs, queue):
        name, buffers, _, expression = parsed(build)
        pointers = "".join(f"__global float *{buffer}, " for buffer in buffers)
        value = re.sub(r"\b[a-z]\b", r"\g<0>[i]", expression)
        body = f"int i = get_global_id(0); if (i < n) {buffers[-1]}[i] = {value};"
        source = Build(f"__kernel void {name}({pointers}int n) {{ {body} }}", build.flags)
        compiler = registry.language("opencl").compilers["opencl"]
        return compiler.compile(source, device, typedefs, queue)


title, features = "the toy language", ()
compilers = {"toy": ForTheToy(), "opencl": ThroughC()}


def render(scope):
    return Build(PLACEHOLDER.sub(lambda name: str(scope[name[1]]), scope.plan.code), ())


def tokens(code):
    return bare(code).split()


def kernel_names(code):
    return re.findall(r"(?m)^kernel (\w+)", code)
