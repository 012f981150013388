"""Matrices that are parts of wider ones: `allow slices`, and the built-ins' leading dimensions."""

import numpy as np
import pytest

import workbench as wb
from workbench.runtime import Database, InputError

ROW_SUMS = """
#pragma wb size m = 40, n = 24
#pragma wb arg lda = n
#pragma wb in A[m, n]
#pragma wb in A[m, lda] if lda != n
#pragma wb allow slices
#pragma wb out y[m]
#pragma wb launch global = m, local = 1
#pragma wb expect y = A[:, :n].sum(axis=1)
__kernel void row_sums(int n, int lda, __global const float *A, __global float *y) {
    float sum = 0;
    for (int j = 0; j < n; ++j) sum += A[get_global_id(0) * lda + j];
    y[get_global_id(0)] = sum;
}
"""


@pytest.fixture
def side(device):
    """What a kernel is opened on, what puts an array there, and what fetches it."""
    if device.backend != "opencl":
        torch = pytest.importorskip("torch")
        return device, lambda a: torch.from_numpy(a).cuda(), lambda a: a.cpu().numpy()
    import pyopencl as cl
    from pyopencl.array import to_device

    from workbench.runtime.backends.opencl.queue import handle_of

    queue = cl.CommandQueue(cl.Context([handle_of(device)]))
    return queue, lambda a: to_device(queue, a), lambda a: a.get()


def whole_numbers(dtype, *shape):
    return np.random.default_rng(sum(shape)).integers(-3, 4, shape).astype(dtype)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "dtype"), [("gemm", "f4"), ("mma_gemm", "f2")])
def test_a_product_reads_and_writes_only_the_slices(side, name, dtype):
    target, up, down = side
    kernel = Database().kernel(name, target)
    for m, n, k, gap in ((33, 21, 45, 3), (40, 24, 64, 8), (40, 21, 45, 19)):
        a, b = whole_numbers(dtype, m, k + gap), whole_numbers(dtype, k, n + 2 * gap)
        a[:, k:] = b[:, n:] = np.nan
        c = up(np.full((m, n + 3 * gap), 7, dtype))
        kernel(A=up(a)[:, :k], B=up(b)[:, :n], C=c[:, :n])
        np.testing.assert_array_equal(down(c)[:, :n], a[:, :k] @ b[:, :n])
        assert (down(c)[:, n:] == 7).all()


def test_parts_of_one_matrix_may_be_a_factor_and_the_result(side):
    target, up, down = side
    whole, b = whole_numbers("f4", 9, 256), whole_numbers("f4", 128, 100)
    both = up(whole)
    Database().kernel("gemm", target)(A=both[:, 128:], B=up(b), C=both[:, :100])
    whole[:, :100] = whole[:, 128:] @ b
    np.testing.assert_array_equal(down(both), whole)


def test_a_leading_dimension_can_be_stated(device):
    a, b, c = whole_numbers("f4", 5, 9), whole_numbers("f4", 6, 4), np.zeros((5, 4), "f4")
    Database().kernel("gemm", device)(A=a, B=b, C=c, k=6, lda=9)
    np.testing.assert_array_equal(c, a[:, :6] @ b)


def test_what_is_no_slice_of_the_right_shape_is_refused(side):
    target, up, _ = side
    gemm, wide, c = (
        Database().kernel("gemm", target),
        up(np.ones((8, 16), "f4")),
        np.ones((8, 8), "f4"),
    )
    for given, words in [
        ({"A": wide[:, ::2]}, "'A' must be row-major, with each row contiguous"),
        ({"A": wide[:, :8], "lda": 12}, "The rows of 'A' are 16 apart, but lda is 12"),
        ({"A": c, "B": wide[:, :8], "C": wide[:, :7]}, r"'C' has shape \(8, 7\), but must be"),
    ]:
        with pytest.raises(InputError, match=words):
            gemm(**{"B": c, "C": c.copy()} | given)
    with pytest.raises(InputError, match="'A' must be dense"):
        Database().kernel("gemv", target)(A=wide[:, :8], x=c[0])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("", "", "on slices"),
        ("* lda", "* n", "lda="),
        ("* lda", "* (n % 8 || lda % 4 ? lda : lda / 8 * 8)", "lda="),
        ("j < n; ++j) sum +=", "j < lda; ++j) sum += (j < n) *", "with NaN between the rows"),
        ("A[:, :n].sum", "A.reshape(m, n).sum", ""),
    ],
)
def test_a_users_kernel_takes_slices_only_if_the_check_has(problem, side, old, new, said):
    target, up, down = side
    own = problem(ROW_SUMS.replace(old, new))
    check = own.check()
    assert (said in check.message, check.ok) == (True, said in ("", "on slices")), check
    assert own.save({}).startswith("Stored")
    kernel, a = Database().kernel("row_sums", target), whole_numbers("f4", 30, 50)
    if old:
        with pytest.raises(InputError, match="lda"):
            kernel(A=up(a)[:, :20])
    else:
        np.testing.assert_array_equal(down(kernel(A=up(a)[:, :20])), a[:, :20].sum(axis=1))
        with pytest.raises(InputError, match="lda"):
            kernel(A=a[:, :10].copy(), n=20, lda=10)


@pytest.mark.slow
def test_a_slice_is_trusted_no_further_than_its_whole_matrix(problem, side):
    target, up, _ = side
    assert problem(ROW_SUMS.replace("* lda", "* (lda & 255)")).save({}).startswith("Stored")
    with pytest.raises(InputError, match="lda=300"):
        Database().kernel("row_sums", target)(A=up(whole_numbers("f4", 40, 300))[:, :24])


def test_an_output_with_gaps_must_be_inout():
    with pytest.raises(InputError, match="Declare it inout"):
        wb.parse(ROW_SUMS.replace("in A", "out A"))
