"""The `clblast` export: `OverrideParameters` calls, tuner JSON and database headers."""

from ...runtime.errors import InputError, NotFoundError
from ...runtime.values import describe
from ...store.entries import label
from ..request import Output, Request, identifier
from .check import checked
from .database_files import database_header, tuner_files
from .families import FAMILIES
from .overrides import by_preference, override_header
from .settings import Setting, settings, tables

_NOTHING = (
    "It takes winners of templates that launch one of CLBlast's kernels and tune its parameters, "
    f"imported tables, and gemm's crossover rules. The kernels are: {', '.join(FAMILIES)}."
)
_ALIGNED = (
    "CLBlast runs Xgemv for shapes that are not aligned, and for banded, packed, symmetric and "
    "triangular matrices. Aligned GEMV goes to XgemvFast or XgemvFastRot, which keep their own "
    "parameters."
)


def _tuner_folder(found: list[Setting], notes: list[str]) -> dict[str, bytes]:
    files: dict[str, bytes] = {}
    folders: dict[str, str] = {}
    for setting in found:
        if setting.timings and setting.device.name:
            stem = identifier(name := label(setting.device))
            folder = folders.setdefault(
                name, f"{stem}_{len(folders)}" if stem in folders.values() else stem
            )
            files |= {f"tuner/{folder}/{file}": content for file, content in tuner_files(setting)}
            if setting.measured and setting.family.sizes not in ({}, setting.sizes):
                notes.append(
                    f"{setting}: CLBlast's database script wants one size for each kernel. Its "
                    f"tuner's is {describe(setting.family.sizes)}, and this was tuned at "
                    f"{describe(setting.sizes) or 'another'}."
                )
    return files


def render(request: Request) -> Output:
    if (check := request.settings("check").get("check", "yes")) not in ("yes", "no"):
        raise InputError(f"check must be yes or no, not '{check}'.")
    notes: list[str] = []
    asked = found = settings(request, notes)
    if found and check == "yes":
        found = checked(found, notes)
    elif found:
        notes.append("Nothing was checked through CLBlast, as asked.")
    if not found:
        whose = f" of '{request.name}'" if request.name else ""
        raise NotFoundError(
            f"Nothing{whose} can be exported to CLBlast. {' '.join(notes) or _NOTHING}"
        )

    files = {f"{request.stem}_clblast.h": override_header(request.stem, found)}
    files |= _tuner_folder(found, notes)
    names = {setting.family.name for setting in found}
    others = [s for s in tables(request, names) if s in found or s not in asked]
    for group in by_preference(found):
        kept = [setting for setting in others if setting.place()[:2] == group[0].place()[:2]]
        file, content = database_header([*group, *kept])
        files[f"database/{file}"] = content
    if "Xgemv" in names and not names >= {"XgemvFast", "XgemvFastRot"}:
        notes.append(_ALIGNED)
    return Output(f"{request.stem}_clblast", files, tuple(notes))
