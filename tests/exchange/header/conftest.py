"""Exporting headers, and building and running C programs against them."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from workbench import exchange
from workbench.exchange.request import Request
from workbench.store.store import Store

COMPILERS = {"c": ["gcc", "-std=c99"], "c++": ["g++", "-x", "c++", "-std=c++11"]}
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]


@pytest.fixture(scope="session")
def header():
    """Export a header into a folder, and return its text."""

    def export(path, name=None, db=None, **request):
        content = exchange.render(Request(Store(db), name, **request), "header").content
        Path(path).write_bytes(content)
        return content.decode()

    return export


@pytest.fixture(scope="session")
def build():
    """Compile sources with the headers in a folder, and give a function that runs the program.

    $CFLAGS is added, for a run under the sanitizers.
    """

    def compile_program(folder, *sources, language="c", flags=()):
        if not shutil.which(COMPILERS[language][0]):
            pytest.skip(f"{COMPILERS[language][0]} is absent")
        program = Path(folder).absolute() / f"program-{language}"
        files = [Path(__file__).parent / source for source in sources]
        extra = shlex.split(os.environ.get("CFLAGS", ""))
        line = [*COMPILERS[language], *STRICT, *extra, "-I", folder, *files, *flags, "-lm"]
        done = subprocess.run([*line, "-o", program], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

        def run(*arguments, lines=()):
            given = "".join(f"{line}\n" for line in lines)
            command = [program, *map(str, arguments)]
            ran = subprocess.run(command, input=given, capture_output=True, text=True, timeout=300)
            assert ran.returncode == 0, ran.stdout[-2000:] + ran.stderr
            return ran.stdout.split("\n")[:-1]

        return run

    return compile_program


@pytest.fixture(scope="session")
def server(_opencl_for_c, header, build, tmp_path_factory):
    """Export a kernel, and give a function that has `serve.c` answer requests for it.

    A request is the sizes, or a pair of the sizes and the scalars.
    """

    def export(name, db=None, language="c"):
        folder = tmp_path_factory.mktemp("server")
        text = header(folder / "kernels.h", name, db)
        kernel = re.search(r"wb_kernel_\w+(?=\(\):)", text)[0]
        run = build(folder, "serve.c", language=language, flags=[f"-DKERNEL={kernel}", "-lOpenCL"])

        def serve(*requests):
            pairs = (each if isinstance(each, tuple) else (each, "") for each in requests)
            lines = run(*(text for pair in pairs for text in pair))
            return [SimpleNamespace(**json.loads(line)) for line in lines]

        serve.text = text
        return serve

    return export
