"""Trying settings in the installed CLBlast. A bad one may crash, so each gets its own process."""

import ctypes.util
import json
import signal
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from ...runtime import imported
from ...runtime.backend import present_devices
from ...runtime.devices import Device
from ...tuning.processes.locks import lock_name, shared
from .overrides import by_preference
from .settings import Setting

_SECONDS = 180
_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    f"from {__package__}.probe import main; main()"
)
#: The probe has no routine for these.
_UNTRIED = ("Xconvgemm", "TrsvRoutine")


def fault(library: str, setting: Setting, device: Device, override: bool = True) -> str:
    """What went wrong in a routine that runs the setting's kernel. Empty if its result is right."""
    job = {"library": library, "device": asdict(device), "precision": setting.precision}
    job |= {"kernel": setting.family.name, "parameters": setting.parameters, "override": override}
    paths = [*(p for p in sys.path if p and isinstance(p, str)), str(Path(__file__).parents[3])]
    command = [sys.executable, "-P", "-c", _START, json.dumps(paths)]
    try:
        with shared(lock_name(device)):  # it must not disturb a study's timing
            done = subprocess.run(
                command, input=json.dumps(job).encode(), capture_output=True, timeout=_SECONDS
            )
    except subprocess.TimeoutExpired:
        return f"it did not finish in {_SECONDS} s"
    for line in done.stdout.splitlines():
        if line.startswith(b'{"fault"'):
            return str(json.loads(line)["fault"])
    if done.returncode < 0:
        return f"it crashed with {signal.Signals(-done.returncode).name}"
    return "".join(done.stderr.decode(errors="replace").strip().splitlines()[-1:]) or "it ended"


def _applies(setting: Setting, device: Device) -> bool:
    row = asdict(setting.device) | {"device": setting.device.name}
    return any(imported.fits(row, level, device, lends=False) for level in imported.levels(device))


def checked(settings: Sequence[Setting], notes: list[str]) -> list[Setting]:
    """Without those that fail. Each is tried on the devices here that it would be applied to."""
    if not (library := ctypes.util.find_library("clblast")):
        notes.append("Nothing was checked through CLBlast, because it is not installed.")
        return list(settings)
    devices = {d.name: d for d in present_devices(["opencl"]) if "oclgrind" not in d.name.lower()}
    kept, tried = list(settings), set()
    for group in by_preference(settings):
        for device in devices.values():
            for setting in group:
                if setting not in kept or not _applies(setting, device):
                    continue
                tried.add(setting.place())
                if setting.family.name in _UNTRIED:
                    notes.append(f"Not checked: {setting}. No check runs that kernel.")
                elif not (found := fault(library, setting, device)):
                    notes.append(f"Checked: CLBlast's result is right with {setting}.")
                elif own := fault(library, setting, device, override=False):
                    notes.append(
                        f"Not checked: {setting}. CLBlast fails here without it too: {own}."
                    )
                else:
                    notes.append(f"Left out {setting}: in CLBlast on {device}, {found}.")
                    kept.remove(setting)
                    continue
                break
    if absent := len(settings) - len(tried):
        notes.append(f"Not checked through CLBlast: {absent} for devices that are not here.")
    return kept
