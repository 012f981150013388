"""Profile the planted kernels on this machine's NVIDIA card, and keep their reports for the tests.

    python tests/inspection/reports/record.py [FOLDER]

The reports go beside this file unless a folder is given. A report names the machine, and holds
the paths and the command line of the process that was profiled, so look before you commit it.
"""

import sys
import time
from pathlib import Path

import workbench as wb
from workbench.inspection.profiling.counters import count

HERE = Path(__file__).resolve().parent


def record(template: Path, folder: Path) -> bool:
    problem = wb.load(template).at(device="cuda")
    began = time.monotonic()
    evidence = problem._runner.call(count, {})
    seconds, size = time.monotonic() - began, len(evidence.report) >> 10
    print(f"{template.stem}: {seconds:.1f} s, {size} KiB, {problem.run().status}")
    print(
        "   ", ", ".join(f"{key} {value:.3g}" for key, value in evidence.metrics.items() if value)
    )
    for finding in evidence.findings:
        print(f"    {finding.kind}, line {finding.line}: {finding.message}")
    for sentence in evidence.missing:
        print(f"    missing: {sentence}")
    if evidence.report:
        (folder / f"{template.stem}.ncu-rep").write_bytes(evidence.report)
    return bool(evidence.report)


if __name__ == "__main__":
    target = Path(sys.argv[1]) if sys.argv[1:] else HERE
    target.mkdir(parents=True, exist_ok=True)
    templates = sorted((HERE.parent / "planted").glob("*.cu"))
    sys.exit(not all(record(template, target) for template in templates))
