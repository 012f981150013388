"""Profile the planted kernels on this machine's NVIDIA GPU, and keep their reports for the tests.

    python tests/inspection/reports/record.py

They replace those in `planted.tar.xz`, beside this file. The working folder and the paths in the
command line are blanked. A report may also name the machine, so look before you commit it.
"""

import io
import re
import sys
import tarfile
import time
from pathlib import Path

import workbench as wb
from workbench.inspection.profiling.counters import count

HERE = Path(__file__).resolve().parent


def recorded(template: Path) -> bytes:
    problem = wb.load(template).at(device="cuda")
    began = time.monotonic()
    evidence = problem._runner.call(count, {})
    print(f"{template.stem}: {time.monotonic() - began:.1f} s, {problem.run().status}")
    for finding in evidence.findings:
        print(f"    {finding.kind}, line {finding.line}: {finding.message}")
    return evidence.report or sys.exit(" ".join(evidence.missing))


def without_paths(text: re.Match[bytes]) -> bytes:
    """A report's texts must keep their lengths."""
    return re.sub(rb"/[\w./-]+", lambda path: b"/".ljust(len(path[0]), b"_"), text[0])


def keep(reports: dict[str, bytes]) -> None:
    private = rb"/[!-~]*/ncu --config-file[ -~]*|" + re.escape(bytes(Path.cwd()))
    with tarfile.open(HERE / "planted.tar.xz", "w:xz") as archive:
        for name, report in reports.items():
            blanked = re.sub(private, without_paths, report)
            member = tarfile.TarInfo(f"{name}.ncu-rep")
            member.size = len(blanked)
            archive.addfile(member, io.BytesIO(blanked))


if __name__ == "__main__":
    keep({path.stem: recorded(path) for path in sorted(HERE.parent.glob("planted/*.cu"))})
