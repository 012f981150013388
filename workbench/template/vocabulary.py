"""Each directive in one line, for an editor to offer."""

from typing import NamedTuple


class Entry(NamedTuple):
    name: str
    example: str
    summary: str


DIRECTIVES = (
    Entry("size", "m = 4096, n = 4096", "Problem sizes, with their defaults."),
    Entry("option", "PRECISION = 32, 64", "A variant of the problem. It is never searched."),
    Entry("tune", "WG = 64, 32, 128", "A knob: numbers, words or a range like 32..256:32."),
    Entry("let", "TILES = cdiv(n, WG)", "A derived constant."),
    Entry("require", "WG % UNROLL == 0", "A constraint on knobs, sizes and device limits."),
    Entry("in", "A[m, n], x[n]", "Buffers that the kernel only reads."),
    Entry("out", "y[m]", "Buffers that the kernel fills."),
    Entry("inout", "y[m]", "Buffers that the kernel updates."),
    Entry("scratch", "partial[WG]", "Working memory, global or local."),
    Entry("type", "real = complex64", "What a C type name holds."),
    Entry("arg", "lda = n, alpha = 1.5", "Scalars, vectors, structs and tensor maps."),
    Entry("prepare", "B = B.reshape(n // P, P, k).transpose(0, 2, 1)", "An input's layout."),
    Entry("launch", "global = m * WG, local = WG", "A launch. Several run in order."),
    Entry("expect", "y = A @ x", "The right output or scratch, or a value for later lines."),
    Entry("init", "index = rng.integers(0, n, m)", "An input's values, or 0 for an output."),
    Entry("baseline", "NumPy = A @ x", "Another way to the result, checked and timed too."),
    Entry("tolerance", "y: rtol = 1e-3", "How far an output may be off."),
    Entry("allow", "races", "Races that the kernel means, or slices of wider matrices."),
    Entry("import", "reference_math", "A Python module beside the template, for expect and init."),
    Entry("include", "cutlass/include", "A folder in which includes are sought."),
    Entry("flags", "-cl-fast-relaxed-math", "Options for the compiler."),
    Entry("flops", "2 * m * n", "Operations in one run, for GFLOP/s."),
    Entry("bytes", "4 * m * n", "Bytes moved in one run, for GB/s."),
    Entry("cost", "cdiv(TILES, 132) * BM * BN", "A guess at the time, to choose among winners."),
)
