"""Trying settings in the installed CLBlast. A bad one may crash, so each gets its own process."""

import ctypes.util
import time
from collections.abc import Sequence
from contextlib import closing
from itertools import product

from ...runtime import imported
from ...runtime.devices import Device
from ...runtime.discovery import present_devices
from ...runtime.errors import WorkbenchError
from ...tuning.workers.worker import Timeouts, Worker, WorkerLost
from .overrides import by_preference
from .settings import Setting

#: The limit for one check, and the time after which no further one starts.
_SECONDS, _ALL_SECONDS = 120, 300
#: The probe has no routine for these.
_UNTRIED = ("Xconvgemm", "TrsvRoutine")


def fault(library: str, setting: Setting, device: Device, override: bool = True) -> str:
    """What went wrong in a routine that runs the setting's kernel. Empty if its result is right."""
    from .probe import verdict

    what = library, setting, device, override
    try:
        with closing(Worker()) as worker:
            return worker.call(verdict, *what, timeouts=Timeouts(_SECONDS))
    except WorkerLost as lost:
        is_late = lost.status == "timeout"
        return f"it did not finish in {_SECONDS} s" if is_late else f"it crashed ({lost})"
    except WorkbenchError as error:
        return str(error).strip().splitlines()[-1]


def _applies(setting: Setting, device: Device) -> bool:
    row = setting.device._asdict() | {"device": setting.device.name}
    return any(imported.fits(row, level, device, lends=False) for level in imported.levels(device))


def _verdict(library: str, setting: Setting, device: Device, deadline: float) -> tuple[bool, str]:
    """Whether the setting may be exported, and a sentence on why."""
    if setting.family.name in _UNTRIED:
        return True, f"Not checked: {setting}. No check runs that kernel."
    if time.monotonic() > deadline:
        return True, f"Not checked: {setting}. Time ran out; export it alone with --at."
    if not (found := fault(library, setting, device)):
        return True, f"Checked: CLBlast's result is right with {setting}."
    if own := fault(library, setting, device, override=False):
        return True, f"Not checked: {setting}. CLBlast fails here without it too: {own}."
    return False, f"Left out {setting}: in CLBlast on {device}, {found}."


def checked(settings: Sequence[Setting], notes: list[str]) -> list[Setting]:
    """Without those that fail. Each is tried on the devices here that it would be applied to.

    CLBlast's own values need no check, nor does a threshold between two of its routes.
    """
    doubtful = {s.place() for s in settings if not s.native and s.family.name != "GemmRoutine"}
    if not doubtful:
        return list(settings)
    if not (library := ctypes.util.find_library("clblast")):
        notes.append("Nothing was checked through CLBlast, because it is not installed.")
        return list(settings)
    devices = {d.name: d for d in present_devices(["opencl"])}
    failed, tried, deadline = set(), set(), time.monotonic() + _ALL_SECONDS
    for group, device in product(by_preference(settings), devices.values()):
        for setting in (s for s in group if s.place() not in failed and _applies(s, device)):
            if setting.place() not in doubtful:
                break
            right, note = _verdict(library, setting, device, deadline)
            tried.add(setting.place())
            notes.append(note)
            if right:
                break
            failed.add(setting.place())
    if absent := len(doubtful - tried):
        notes.append(f"Not checked through CLBlast: {absent} for devices that are not here.")
    return [setting for setting in settings if setting.place() not in failed]
