"""The eleven matrix-vector routines and their NumPy references, against SciPy's BLAS.

The data are small whole numbers, so every sum is exact in every order, and results must be equal.
Whatever BLAS says is not read holds NaN.
"""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.linalg import blas

import workbench as wb
from workbench.kernels.reference import matrix_vector
from workbench.runtime import Database, InputError
from workbench.runtime.discovery import present_devices

DTYPES = {"float": "f4", "double": "f8", "half": "f2", "complex64": "c8", "complex128": "c16"}
CHOICES = {
    "LAYOUT": ("row", "col"),
    "UPLO": ("upper", "lower"),
    "TRANS": ("no", "yes", "conjugate"),
    "DIAG": ("stored", "unit"),
}
OPTIONS = {
    **dict.fromkeys(["gemv", "gbmv"], ("LAYOUT", "TRANS")),
    **dict.fromkeys(["symv", "hemv", "sbmv", "hbmv", "spmv", "hpmv"], ("LAYOUT", "UPLO")),
    **dict.fromkeys(["trmv", "tbmv", "tpmv"], ("LAYOUT", "UPLO", "TRANS", "DIAG")),
}
# Each costs a build. Together they take every kernel through both triangles and every type, and
# every routine through each value of each option.
VARIANTS = """
    gemv float row no, gemv float row yes, gemv half row no, gemv half col no, gemv double col yes,
    gemv complex64 row conjugate, gemv complex128 col conjugate,
    gbmv float row no, gbmv half row yes, gbmv double col no, gbmv complex64 col conjugate,
    gbmv complex128 row conjugate,
    symv float row upper, symv half row lower, symv double col upper,
    hemv complex64 row lower, hemv complex128 col lower,
    spmv float row lower, spmv half col lower, spmv double row upper,
    hpmv complex64 col upper, hpmv complex128 row lower,
    sbmv float row upper, sbmv half col upper, sbmv double row lower,
    hbmv complex64 col lower, hbmv complex128 row lower, hbmv complex64 row upper,
    trmv float row upper no stored, trmv half row lower no unit, trmv double col upper no stored,
    trmv complex64 row upper conjugate unit, trmv complex128 col lower yes unit,
    tpmv float col upper no unit, tpmv double row upper yes stored, tpmv half row upper no unit,
    tpmv complex64 col upper conjugate stored, tpmv complex128 row lower no stored,
    tbmv float row upper yes unit, tbmv half row lower no unit, tbmv double col lower yes stored,
    tbmv complex64 row lower conjugate unit, tbmv complex128 col upper no stored
"""
SIZES = st.sampled_from([1, 2, 3, 7, 31, 127, 128, 131, 256, 257, 389]) | st.integers(1, 70)
#: Long enough for gemv to split its sums between work-groups.
THIN = st.sampled_from([(3, 8209), (8209, 3), (4, 8200), (8200, 8)])
BANDS = st.sampled_from([0, 1, 2, 16, 17, 127, 128, 129, 300]) | st.integers(0, 40)
STRIDES = st.sampled_from([1, 1, -1, 2, -3])
OFFSETS = st.sampled_from([0, 0, 1, 8])
SEEDED = settings(
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


@pytest.fixture(scope="session", params=["opencl", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """Each driver's best device."""
    found = present_devices([request.param])
    return found[0] if found else pytest.skip(f"there is no GPU for {request.param}")


class Matrix(NamedTuple):
    """A routine's matrix in full, with the diagonals that it stores."""

    name: str
    options: dict
    values: np.ndarray
    below: int
    above: int

    @property
    def sizes(self):
        m, n = self.values.shape
        general = {"m": m, "kl": self.below, "ku": self.above}
        band = {"k": self.below + self.above} if self.name[1] == "b" else {}
        return {"n": n} | {"gemv": {"m": m}, "gbmv": general}.get(self.name, band)

    @property
    def lengths(self):
        """Of y and of x."""
        return self.values.shape[:: 1 if self.options.get("TRANS", "no") == "no" else -1]

    def stored(self, layout):
        """The array as CBLAS defines it, with NaN wherever it is not to be read."""
        values, below, above = self.values.copy(), self.below, self.above
        if self.options.get("DIAG") == "unit":
            np.fill_diagonal(values, np.nan)
        if self.name[0] == "h":
            np.fill_diagonal(values.imag, np.nan)
        if layout == "col":
            values, below, above = values.T, above, below
        r, c = np.indices(values.shape)
        inside = (r - below <= c) & (c <= r + above)
        if self.name[1] == "p":
            return values[inside]
        if self.name[1] != "b":
            return np.where(inside, values, np.nan)
        band = np.full((len(values), below + above + 1), np.nan, values.dtype)
        band[r[inside], (c - r + below)[inside]] = values[inside]
        return band

    def blas(self, x, y, alpha=1, beta=0, x_offset=0, incx=1, y_offset=0, incy=1):
        """The output's whole buffer, as SciPy leaves it."""
        (m, n), a, options = self.values.shape, np.nan_to_num(self.stored("col").T), self.options
        keywords = {"offx": x_offset, "incx": incx}
        if self.name[0] != "t":
            keywords |= {"beta": beta, "y": y, "offy": y_offset, "incy": incy}
        for option, keyword in (("UPLO", "lower"), ("TRANS", "trans"), ("DIAG", "diag")):
            if option in options:
                keywords[keyword] = CHOICES[option].index(options[option])
        name, k = self.name, self.below + self.above
        if name == "gbmv" and m <= k:  # legal in BLAS, but SciPy's wrapper refuses it
            name, a = "gemv", np.triu(np.tril(self.values, self.above), -self.below)
        first = {
            "gbmv": (m, n, self.below, self.above, alpha),
            **dict.fromkeys(["sbmv", "hbmv"], (k, alpha)),
            **dict.fromkeys(["spmv", "hpmv"], (n, alpha)),
            "trmv": (),
            "tbmv": (k,),
            "tpmv": (n,),
        }.get(name, (alpha,))
        return getattr(blas, ("z" if a.dtype.kind == "c" else "d") + name)(*first, a, x, **keywords)


def numbers(rng, shape, is_complex):
    real, imaginary = rng.choice([-3.0, -2, -1, 1, 2, 3], (2, *shape))
    return real + 1j * imaginary if is_complex else real


def draw_matrix(draw, name, options, is_complex):
    rng, n = np.random.default_rng(draw(st.integers(0, 99))), draw(SIZES)
    m = draw(SIZES) if name[0] == "g" else n
    if name == "gemv":
        m, n = draw(st.just((m, n)) | THIN)
    below, above = (draw(BANDS), draw(BANDS)) if name[1] == "b" else (m, n)
    if "UPLO" in options:
        below, above = (below, 0) if options["UPLO"] == "lower" else (0, above)
    return Matrix(name, options, numbers(rng, (m, n), is_complex), below, above), rng


def spread(rng, length, offset, stride, is_complex, gaps):
    buffer = np.full(
        offset + (length - 1) * abs(stride) + 1, gaps, complex if is_complex else float
    )
    buffer[offset :: abs(stride)] = numbers(rng, (length,), is_complex)
    return buffer


def padded(array, padding, offset):
    """The array with longer rows and a later start, and the arguments that say so."""
    arguments, used = {"a_offset": offset}, array.size
    if array.ndim == 2:
        array = np.pad(array, ((0, 0), (0, padding)), constant_values=np.nan)
        arguments["lda"], used = array.shape[1], array.size - padding
    if offset:
        array = np.concatenate([np.full(offset, np.nan), array.reshape(-1)[:used]])
    return array, arguments


@pytest.mark.slow
@pytest.mark.parametrize("variant", [" ".join(text.split()) for text in VARIANTS.split(",")])
def test_it_agrees_with_blas(device, variant):
    name, element, *words = variant.split()
    options, dtype = dict(zip(OPTIONS[name], words, strict=True)), np.dtype(DTYPES[element])
    is_complex = dtype.kind == "c"
    factors = st.sampled_from([0, 1, -0.5, 2 - 1j if is_complex else 2])

    @SEEDED
    @given(st.data())
    def agrees(data):
        draw = data.draw
        matrix, rng = draw_matrix(draw, name, options, is_complex)
        a, storage = padded(matrix.stored(options["LAYOUT"]), draw(OFFSETS), draw(OFFSETS))
        given = {"x_offset": draw(OFFSETS), "incx": draw(STRIDES)}
        x = spread(rng, matrix.lengths[1], *given.values(), is_complex, np.nan)
        arrays, y = {"A": a, "x": x}, None
        if name[0] != "t":
            place = {"y_offset": draw(OFFSETS), "incy": draw(STRIDES)}
            given |= {"alpha": draw(st.just(1) | factors), "beta": draw(factors), **place}
            y = spread(rng, matrix.lengths[0], *place.values(), is_complex, 7)
            arrays["y"] = y.copy()
            if given["beta"] == 0:
                arrays["y"][given["y_offset"] :: abs(given["incy"])] = np.nan
            if given["alpha"] == 0:
                arrays |= {"A": a * np.nan, "x": x * np.nan}
        arrays = {key: array.astype(dtype) for key, array in arrays.items()}
        got = kernel(**arrays, **matrix.sizes, **storage, **given)
        np.testing.assert_array_equal(got, matrix.blas(x, y, **given).astype(dtype))

    with Database() as database:
        kernel = database.kernel(name, device, T=element, **options)
        agrees()


@pytest.mark.parametrize("name", OPTIONS)
def test_its_reference_agrees_with_blas_under_all_options(name):
    @settings(SEEDED, max_examples=12)
    @given(st.data())
    def agrees(data):
        for words in itertools.product(*(CHOICES[option] for option in OPTIONS[name])):
            options = dict(zip(OPTIONS[name], words, strict=True))
            matrix, rng = draw_matrix(data.draw, name, options, name[0] != "s")
            y, x = (numbers(rng, (length,), name[0] != "s") for length in matrix.lengths)
            sizes = (*matrix.values.shape, matrix.below) if name == "gbmv" else ()
            got = getattr(matrix_vector, name)(matrix.stored(words[0]), x, *sizes, *words)
            np.testing.assert_array_equal(got, matrix.blas(x, y))

    agrees()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "at", "knobs"),
    [
        ("gemv", {"m": 3, "n": 20011}, {"FILL": 16, "ROWS": 2}),
        ("gemv", {"m": 2, "n": 40000, "T": "double"}, {"FILL": 16, "WG": 64, "UNROLL": 1}),
        ("gemv", {"m": 20011, "n": 12, "TRANS": "yes"}, {"FILL": 16, "LANES": 4}),
        ("gemv", {"m": 67, "n": 1030, "TRANS": "yes"}, {"WG": 64, "LANES": 64, "VECTOR": 2}),
        ("gbmv", {"m": 997, "n": 1009, "kl": 0, "ku": 2}, {"LANES": 1, "UNROLL": 3}),
        ("gbmv", {"m": 97, "n": 53, "kl": 41, "ku": 5, "TRANS": "yes"}, {"LANES": 16}),
        ("symv", {"n": 1031}, {"WG": 64, "LANES": 8, "UNROLL": 2}),
        ("hpmv", {"n": 521, "T": "complex128"}, {"LANES": 64, "COLUMNS": 2, "UNROLL": 1}),
        ("sbmv", {"n": 331, "k": 311, "T": "double"}, {"WG": 32, "DEPTH": 32}),
        ("hbmv", {"n": 67, "k": 3}, {"WG": 64, "DEPTH": 1}),
        ("trmv", {"n": 521, "UPLO": "lower"}, {"WG": 64, "LANES": 8, "UNROLL": 2}),
        ("tpmv", {"n": 521, "TRANS": "yes"}, {"COLUMNS": 1, "UNROLL": 1}),
    ],
)
def test_other_knobs_pass_the_tuners_checks(device, name, at, knobs):
    trial = wb.load(name).at(device=device, **at).run(knobs)
    assert trial.ok, trial
    assert not trial.diagnostics


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "keywords", "reached"),
    [
        ("gbmv", {"kl": 1, "ku": 2}, range(148, 152)),
        ("sbmv", {"k": 3}, range(147, 154)),
        ("tbmv", {"k": 3, "TRANS": "yes", "DIAG": "unit"}, range(150, 154)),
        ("trmv", {}, range(151)),
        ("trmv", {"TRANS": "yes"}, range(150, 300)),
    ],
)
def test_a_nan_in_x_reaches_only_the_rows_that_store_its_column(device, name, keywords, reached):
    a, x = np.ones((300, 4 if name[1] == "b" else 300), np.float32), np.ones(300, np.float32)
    x[150] = np.nan
    with Database() as database:
        y = database.kernel(name, device)(A=a, x=x, **keywords)
    assert np.flatnonzero(np.isnan(y)).tolist() == list(reached)


@pytest.mark.parametrize(
    ("keywords", "reason"),
    [
        ({"incx": 0}, "incx != 0"),
        ({"lda": 3}, "lda >= LINE"),
        ({"y_offset": -1}, "y_offset >= 0"),
        ({"beta": 1}, "'y' of shape .* is missing"),
        ({"incx": 2}, r"'x' has shape \(4,\), but must be \(7,\)"),
        ({"a_offset": 1}, r"'A' has shape \(4, 4\), but must be \(17,\)"),
        ({"alpha": 1j}, "doesn't fit its type"),
    ],
)
def test_arguments_that_blas_forbids_or_that_overrun_are_refused(device, keywords, reason):
    a, x = np.ones((4, 4), np.float32), np.ones(4, np.float32)
    with Database() as database, pytest.raises(InputError, match=reason):
        database.kernel("gemv", device)(A=a, x=x, **keywords)


@pytest.mark.parametrize("name", OPTIONS)
def test_every_variant_has_a_default_for_a_modest_device(name):
    types = list(DTYPES)[{"s": slice(3), "h": slice(3, 5)}.get(name[0], slice(5))]
    with Database() as database:
        for words in itertools.product(types, *(CHOICES[option] for option in OPTIONS[name])):
            options = dict(zip(["T", *OPTIONS[name]], words, strict=True))
            assert database.lookup(name, "vendor=ARM,type=CPU", **options).device_match == "default"


@pytest.mark.parametrize(("m", "n", "kl", "ku"), [(9, 9, 2, 3), (20, 5, 3, 9), (4, 30, 7, 0)])
def test_a_bands_work_counts_only_what_is_stored(m, n, kl, ku):
    trial = wb.load("gbmv").at(m=m, n=n, kl=kl, ku=ku).run()
    assert trial.flops == 2 * np.triu(np.tril(np.ones((m, n)), ku), -kl).sum()


def test_a_result_whose_length_nothing_tells_is_refused():
    band, x = np.ones((5, 3), np.float32), np.ones(5, np.float32)
    gbmv = Database().kernel("gbmv", TRANS="yes")
    with pytest.raises(wb.InputError, match="No array tells the size n here"):
        gbmv(A=band, x=x, kl=1, ku=1)
    assert gbmv(A=band, x=x, kl=1, ku=1, n=5).tolist() == [2, 3, 3, 3, 2]


def test_a_bandwidth_is_never_taken_from_the_templates_default():
    band, x = np.ones((70, 65), np.float32), np.ones(70, np.float32)
    with pytest.raises(InputError, match="No array tells the sizes kl, ku here"):
        Database().kernel("gbmv")(A=band, x=x)
    tbmv = Database().kernel("tbmv")
    assert np.array_equal(tbmv(A=band, x=x.copy()), tbmv(A=band, x=x.copy(), k=64))
