"""The MX formats, held to `gfloat`, which shares no code with them."""

import gfloat
import ml_dtypes
import numpy as np
import pytest
from gfloat import formats

from workbench.matrix import microscaling as mx
from workbench.runtime import InputError

PEERS = {
    "FP4": formats.format_info_mxfp4_e2m1,
    "FP6": formats.format_info_mxfp6_e2m3,
    "BF6": formats.format_info_mxfp6_e3m2,
    "FP8": formats.format_info_mxfp8_e4m3,
    "BF8": formats.format_info_mxfp8_e5m2,
}
each_format = pytest.mark.parametrize("name", PEERS)


def element_values(name):
    element = PEERS[name].etype
    return np.array([gfloat.decode_float(element, code).fval for code in range(1 << element.k)])


def assert_quantised_alike(blocks, name):
    peer = PEERS[name]
    codes, scales = mx.quantise(blocks, name)
    for block, own, scale in zip(blocks.astype(float), codes, scales, strict=True):
        factor = gfloat.compute_scale_amax(peer.etype.emax, block)
        assert [*scale, *own] == list(gfloat.encode_block(peer, factor, block / factor)), block


def random_matrix(name, n, k):
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 1 << PEERS[name].etype.k, (n, k), np.uint8)
    return codes, rng.integers(0, 256, (n, k // 32), np.uint8)


@each_format
def test_every_code_under_every_scale_has_gfloats_value(name):
    elements = np.resize(element_values(name), 256)
    codes = np.arange(256) % (1 << PEERS[name].etype.k)
    factors = [gfloat.decode_float(PEERS[name].stype, scale).fval for scale in range(256)]
    right = np.outer(factors, elements)
    got = mx.dequantise(np.tile(codes, (256, 1)), np.arange(256).repeat(8).reshape(256, 8), name)
    np.testing.assert_array_equal(got, right)
    assert (np.signbit(got) == np.signbit(right))[~np.isnan(right)].all()


@each_format
def test_random_blocks_get_gfloats_codes(name):
    rng = np.random.default_rng(1)
    blocks = rng.standard_normal((300, 32))
    blocks[100:] *= 2.0 ** rng.integers(-20, 1, (200, 32))  # down to the elements' subnormals
    for dtype in (np.float16, ml_dtypes.bfloat16, np.float32):
        assert_quantised_alike(blocks[::4].astype(dtype), name)
    blocks *= 2.0 ** rng.integers(-160, 160, (300, 1))  # beyond both ends of the scale
    blocks[0] = 0
    assert_quantised_alike(blocks, name)


@each_format
def test_every_value_and_tie_and_their_neighbours_get_gfloats_codes(name):
    values = np.unique(element_values(name))
    values = values[np.isfinite(values)]
    ties = (values[1:] + values[:-1]) / 2
    beyond = 1.999 * 2.0 ** PEERS[name].etype.emax
    near = [np.nextafter(ties, end) for end in (-np.inf, np.inf)]
    cases = np.concatenate([values, ties, *near, [-0.0, beyond, -beyond]])
    rest = np.resize(cases, (len(cases) // 31 + 1, 31))
    assert_quantised_alike(np.insert(rest, 0, values[-1], axis=1), name)


@each_format
@pytest.mark.parametrize("special", [np.nan, np.inf, -np.inf])
def test_nan_or_infinity_makes_its_block_nan_and_no_other(name, special):
    values = np.ones(96)
    values[40] = special
    codes, scales = mx.quantise(values, name)
    assert scales[1] == 255
    assert not codes[32:64].any()
    np.testing.assert_array_equal(mx.dequantise(codes, scales, name), np.repeat([1, np.nan, 1], 32))
    assert values[41] == 1


def test_any_leading_axes_strides_and_spellings_serve():
    values = np.random.default_rng(2).standard_normal((64, 3, 1500)).T  # more than one batch
    codes, scales = mx.quantise(values, "mxfp6")
    assert scales.shape == (1500, 3, 2)
    last = mx.quantise(values[-1, -1].tolist(), "E2M3")
    assert (codes[-1, -1] == last[0]).all()
    assert (scales[-1, -1] == last[1]).all()
    assert mx.pack(codes[:0], "FP6").shape == (0, 3, 48)


@each_format
def test_packing_is_one_stream_of_bits_with_the_lowest_first(name):
    bits, (codes, _) = PEERS[name].etype.k, random_matrix(name, 3, 64)
    packed = mx.pack(codes, name)
    for row, own in zip(codes.tolist(), packed, strict=True):
        stream = sum(code << bits * i for i, code in enumerate(row))
        assert own.tobytes() == stream.to_bytes(8 * bits, "little")
    assert (mx.unpack(packed, name) == codes).all()


@each_format
def test_the_preshuffle_is_as_documented_and_can_be_undone(name):
    bits, (codes, scales) = PEERS[name].etype.k, random_matrix(name, 29, 160)
    weights, shuffled_scales = mx.preshuffle(np.asfortranarray(codes), scales, name)
    found = np.zeros((32, 256), int)
    for row, column in np.ndindex(found.shape):
        lane, element = row % 8 * 4 + column // 32 % 4, column % 32
        halves = weights[row // 16, column // 128, :, lane].copy().view("<u2").reshape(2, bits, 2)
        stream = int.from_bytes(halves[row // 8 % 2, :, element // 2 % 2].tobytes(), "little")
        found[row, column] = stream >> bits * (element // 4 * 2 + element % 2) & (1 << bits) - 1
    assert (found == np.pad(codes, ((0, 3), (0, 96)))).all()
    assert shuffled_scales[1, 0, 4 * 3 + 2, 1] == scales[16 + 8 + 3, 2]
    again = mx.unshuffle(weights, shuffled_scales, name, 29, 160)
    assert (again[0] == codes).all()
    assert (again[1] == scales).all()


BLOCK = np.zeros((1, 32), np.uint8)


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (mx.quantise, (np.ones((4, 33)), "FP4"), r"\(4, 33\).* K, must be a multiple of 32"),
        (mx.quantise, (1.0, "FP4"), "multiple of 32"),
        (mx.quantise, (BLOCK * 1j, "FP4"), "real numbers"),
        (mx.quantise, ([[1], [1, 2]], "FP4"), "not an array"),
        (mx.quantise, (BLOCK, "FP44"), "Did you mean 'FP4'"),
        (mx.pack, (BLOCK + 16, "FP4"), "16 to 16, which doesn't fit 4 bits"),
        (mx.pack, (BLOCK / 2, "FP4"), "must be integers"),
        (mx.unpack, (BLOCK, "FP6"), "24 bytes"),
        (mx.dequantise, (BLOCK, [1], "FP8"), r"scales of shape \(1, 1\), not \(1,\)"),
        (mx.dequantise, (BLOCK, [[-1]], "FP8"), "-1 to -1"),
        (mx.preshuffle, (BLOCK[0], [1], "FP8"), "n by k matrix"),
        (mx.unshuffle, (BLOCK, BLOCK, "FP8", 1, 32), r"\(1, 1, 4, 32, 16\)"),
        (mx.unshuffle, (BLOCK, BLOCK, "FP8", 1, 33), "multiple of 32"),
    ],
)
def test_bad_input_is_named(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(*arguments)
