"""What CLBlast calls things, and what it asks of its kernels' parameters."""

from typing import NamedTuple

from ...runtime.devices import Device, normal_vendor, table_name
from ...runtime.values import Values

PRECISIONS = {16: "Half", 32: "Single", 64: "Double", 3232: "ComplexSingle", 6464: "ComplexDouble"}
#: The element type of the built-in `gemm` at each precision.
GEMM_TYPES = {16: "half", 32: "float", 64: "double", 3232: "complex64", 6464: "complex128"}
#: The one parameter of the old table, KernelSelection, and of today's, GemmRoutine.
SWITCH = "XGEMM_MIN_INDIRECT_SIZE"
#: By table: GEMM is direct while m n k is less than the value to this power.
SWITCH_POWERS = {"KernelSelection": 1, "GemmRoutine": 3}
_ARCHITECTURES = {"Fiji": "gfx803", "Vega": "gfx900"}
_TYPES = {"GPU": "GPU", "CPU": "CPU", "ACCELERATOR": "accelerator", "": "default"}


class Family(NamedTuple):
    """One entry of CLBlast's database."""

    #: Its name in file names and in the tuner's JSON.
    stem: str
    #: All that CLBlast passes to the compiler. Any other macro keeps the source's own value.
    parameters: tuple[str, ...]
    #: The kernel functions that they shape. The tuner reports the first.
    kernels: tuple[str, ...]
    #: The problem that CLBlast's own tuner times.
    sizes: Values
    scalars: tuple[str, ...]
    #: What must hold of the parameters. CLBlast checks none of it.
    rules: tuple[str, ...]
    #: Macros that shape the kernel but are not parameters, with the source's own values.
    fixed: Values

    @property
    def name(self) -> str:
        return entry_name(self.stem)


def entry_name(stem: str) -> str:
    """The database's name for the tuner's `xgemm_direct`."""
    return stem.title().replace("_", "")


def _family(
    stem: str, parameters: str, kernels: str, problem: str = "", *rules: str, **fixed: int
) -> Family:
    given = [word.partition("=") for word in problem.split()]
    sizes: Values = {name: int(size) for name, _, size in given if size}
    scalars = tuple(name for name, _, size in given if not size)
    return Family(
        stem, tuple(parameters.split()), tuple(kernels.split()), sizes, scalars, rules, dict(fixed)
    )


_GEMV, _MATRIX = "m=2048 n=2048 alpha beta", "m=1024 n=1024 alpha"
_DIRECT = "KWID MDIMAD MDIMCD NDIMBD NDIMCD PADA PADB VWMD VWND WGD"
_DIRECT_RULES = (
    *("WGD % KWID == 0", "WGD % (MDIMCD * VWMD) == 0", "WGD % (NDIMCD * VWND) == 0"),
    *("WGD % (MDIMAD * VWMD) == 0", "WGD % (NDIMBD * VWND) == 0"),
)
_ALL = (
    _family("xaxpy", "VW WGS WPT", "XaxpyFastest XaxpyFaster Xaxpy", "n=4194304 alpha"),
    _family("xdot", "WGS1 WGS2", "Xdot XdotEpilogue", "n=2097152"),
    _family("xgemv", "WGS1 WPT1", "Xgemv", _GEMV, "WGS1 % UNROLL1 == 0", UNROLL1=32),
    _family("xgemv_fast", "VW2 WGS2 WPT2", "XgemvFast", _GEMV, "WPT2 % VW2 == 0"),
    _family(
        "xgemv_fast_rot", "VW3 WGS3 WPT3", "XgemvFastRot", _GEMV, "WPT3 % VW3 == 0", "WGS3 >= WPT3"
    ),
    _family("xger", "WGS1 WGS2 WPT", "Xger", _MATRIX),
    _family(
        "xgemm",
        "GEMMK KREG KWG KWI MDIMA MDIMC MWG NDIMB NDIMC NWG SA SB STRM STRN VWM VWN",
        "Xgemm",
        "m=1024 n=1024 k=1024 alpha beta",
        *("KWG % KWI == 0", "MWG % (MDIMC * VWM) == 0", "NWG % (NDIMC * VWN) == 0"),
        *("MWG % (MDIMA * VWM) == 0", "NWG % (NDIMB * VWN) == 0"),
    ),
    _family(
        "xgemm_direct",
        _DIRECT,
        "XgemmDirectTN XgemmDirectNN XgemmDirectNT XgemmDirectTT",
        "m=256 n=256 k=256 alpha beta",
        *_DIRECT_RULES,
    ),
    _family("xconvgemm", _DIRECT, "Xconvgemm XconvgemmNormal", "", *_DIRECT_RULES),
    _family("copy", "COPY_DIMX COPY_DIMY COPY_VW COPY_WPT", "CopyMatrixFast", _MATRIX),
    _family("pad", "PAD_DIMX PAD_DIMY PAD_WPTX PAD_WPTY", "CopyPadMatrix CopyMatrix", _MATRIX),
    _family("transpose", "TRA_DIM TRA_PAD TRA_SHUFFLE TRA_WPT", "TransposeMatrixFast", _MATRIX),
    _family(
        "padtranspose",
        "PADTRA_PAD PADTRA_TILE PADTRA_WPT",
        "TransposePadMatrix TransposeMatrix",
        _MATRIX,
    ),
    _family("gemm_routine", SWITCH, "Gemm_kernel_selection"),
    _family("trsv_routine", "TRSV_BLOCK_SIZE", "trsv_routine"),
)
FAMILIES = {family.name: family for family in _ALL}


def device_of(name: str, vendor: str, architecture: str, kind: str) -> Device:
    """A device, or a kind of device, from CLBlast's words for it."""
    name, vendor, architecture, kind = (
        "" if word in ("default", "All") else word for word in (name, vendor, architecture, kind)
    )
    architecture = _ARCHITECTURES.get(architecture, architecture.partition(":")[0])
    return Device(name, normal_vendor(vendor), architecture, kind.upper())


def words_for(device: Device) -> tuple[str, str, str, str]:
    """The vendor, type, architecture and name under which CLBlast looks for a device."""
    vendor = {"Qualcomm": "QUALCOMM"}.get(device.vendor, device.vendor)
    if (device.vendor, device.type) == ("AMD", "CPU"):
        vendor = "AuthenticAMD"
    theirs = {ours: theirs for theirs, ours in _ARCHITECTURES.items()}
    architecture = theirs.get(device.architecture, device.architecture)
    name = table_name(device.name).encode()[:50].decode(errors="ignore").strip()
    return vendor or "default", _TYPES[device.type], architecture or "default", name or "default"


def cube_root(threshold: float) -> int:
    """The whole number whose cube is nearest."""
    low = int(threshold ** (1 / 3))
    return min(range(max(low - 1, 0), low + 2), key=lambda root: abs(root**3 - threshold))
