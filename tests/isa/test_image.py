"""Image instructions. The descriptors' fields are where ROCr's headers have them, and the filters and address
modes are those of the OpenCL specification."""

import itertools
from typing import NamedTuple

import numpy as np
import pytest
from assembler import CDNA, RDNA4_32, RDNA32, RDNA64, Program
from machine import LANES, Mapping, Stop, Waves, assert_same, check, run

BASE, BYTES = 0x7F22_0000_0000, 4 * 4096
DATA, ADDRESS = 12, 0
GFX90A = CDNA._replace(targets=("gfx90a",))
RDNA = [RDNA32._replace(targets=("gfx1100",)), RDNA64, RDNA4_32]
ALL = [GFX90A, *RDNA]
TYPES = {"1D": 8, "2D": 9, "3D": 10, "CUBE": 11, "1D_ARRAY": 12, "2D_ARRAY": 13}
# GFX9's data format and number format, and RDNA's single one.
FORMATS = {
    "32_32_32_32_FLOAT": (14, 7, 63),
    "32_32_32_32_UINT": (14, 4, 61),
    "8_8_8_8_UNORM": (10, 0, 42),
    "8_8_8_8_SRGB": (10, 9, 66),
    "5_6_5_UNORM": (16, 0, 68),
    "8_24_UNORM": (20, 0, 76),
}
WRAP, MIRROR, CLAMP, MIRROR_ONCE, BORDER = 0, 1, 2, 3, 6
TILED = 27

every_generation = pytest.mark.parametrize("architecture", ALL, ids=str)


def executing(mnemonics, architecture, *values):
    marks = pytest.mark.executes(mnemonics, on=architecture.generation)
    return pytest.param(architecture, *values, marks=marks)


def executes(mnemonics, architectures):
    return pytest.mark.parametrize(
        "architecture", [executing(mnemonics, each) for each in architectures], ids=str
    )


class Image(NamedTuple):
    shape: str
    size: tuple  # Width, height, and slices or layers.
    format: str = "32_32_32_32_FLOAT"
    selects: tuple = (4, 5, 6, 7)
    pitch: int = 0  # Of a linear image. Without one it is tiled.
    levels: int = 1

    @property
    def axes(self):
        return int(self.shape[0])

    @property
    def used(self):
        """Which of x, y and z an address has."""
        return [*range(self.axes), *[2] * self.shape.endswith("ARRAY")]

    def descriptor(self, architecture):
        (width, height, depth), top = (n - 1 for n in self.size), self.levels - 1
        data, number, combined = FORMATS[self.format]
        bits = BASE >> 8 | height << 78 | TYPES[self.shape] << 124 | (0 if self.pitch else TILED) << 116
        bits |= sum(select << 96 + 3 * n for n, select in enumerate(self.selects))
        pitch = max(self.pitch - 1, 0)
        if not architecture.rdna:
            bits |= (
                data << 52
                | number << 58
                | width << 64
                | top << 112
                | depth << 128
                | pitch << 141
                | top << 188
            )
        elif architecture.gfx12:
            bits |= top << 44 | combined << 49 | width << 62 | top << 111 | (depth or pitch) << 128
        else:
            bits |= top << 48 | combined << 52 | width << 62 | top << 112 | (depth or pitch) << 128
        return np.frombuffer(bits.to_bytes(32, "little"), np.uint32)

    def views(self, waves, dtype=np.float32):
        """The first wave's levels, each as [z, y, x, component]."""
        levels, rest = [], waves.memory[0].view(dtype)
        for level in range(self.levels):
            width, height, depth = (max(n >> level, 1) for n in self.size)
            shape = (depth if self.shape == "3D" else self.size[2], height, self.pitch or width, 4)
            levels.append(rest[: np.prod(shape)].reshape(shape)[:, :, :width])
            rest = rest[np.prod(shape) :]
        return levels


IMAGES = [
    Image("1D", (7, 1, 1)),
    Image("2D", (7, 5, 1)),
    Image("2D", (7, 5, 1), pitch=32),
    Image("3D", (7, 5, 4)),
    Image("1D_ARRAY", (7, 1, 3)),
    Image("2D_ARRAY", (7, 5, 3)),
    Image("2D_ARRAY", (9, 5, 3), pitch=16),
]


def prepare(architecture, image, seed=0, modes=(CLAMP,) * 3, linear=False, normalized=False, mip_filter=0):
    waves = Waves(vgprs=20, mappings=[Mapping(BASE, BYTES)], architecture=architecture, seed=seed)
    waves.exec = 0xFFFF_FFDF_FFFF_FFBF
    waves.memory[0].view(np.float32)[:] = np.random.default_rng(seed).integers(-999, 999, BYTES // 4)
    waves.sgpr[0, 0:8] = image.descriptor(architecture)
    waves.sgpr[0, 8:12] = (
        sum(mode << 3 * n for n, mode in enumerate(modes)) | (not normalized) << 15,
        4095 << 12 + architecture.gfx12,
        linear * 0b0101 << 20 | mip_filter << 26,
        0,
    )
    return waves, waves.copy()


def text(architecture, mnemonic, image, addresses, dmask=0xF, suffix="", scattered=False):
    count = 4 if "gather" in mnemonic else dmask.bit_count()
    count = (count + 1) // 2 if "d16" in suffix else count
    sampler = ", s[8:11]" * ("sample" in mnemonic or "gather" in mnemonic)
    address = f"v[0:{addresses - 1}]"
    if addresses > 1 and (architecture.gfx12 or scattered):
        fields = 4 if architecture.gfx12 and sampler else 5
        names = [f"v{n * (1 + scattered)}" for n in range(min(addresses, fields))]
        names[-1] = f"v[{fields - 1}:{addresses - 1}]" if addresses > fields else names[-1]
        address = f"[{', '.join(names)}]"
    if architecture.rdna:
        suffix = f"dim:SQ_RSRC_IMG_{image.shape} {suffix}"
    else:
        suffix = "unorm " * (not sampler) + "da " * image.shape.endswith("ARRAY") + suffix
    return f"{mnemonic} v[{DATA}:{DATA + count - 1}], {address}, s[0:7]{sampler} dmask:{dmask} {suffix}"


def program(architecture, *arguments, **options):
    return Program(text(architecture, *arguments, **options), architecture.targets)


def set_addresses(columns, dtype, *states, step=1):
    for waves, (n, column) in itertools.product(states, enumerate(columns)):
        waves.vgpr[0, ADDRESS + n * step] = np.asarray(column).astype(dtype).view(np.uint32)


def expect(waves, values):
    for n in range(values.shape[1]):
        waves.write(DATA + n, np.ascontiguousarray(values[:, n]).view(np.uint32)[None])


def fetch(level, places):
    """[lane, component] at x, y and z [axis, lane], with zeros outside."""
    size = np.array(level.shape[2::-1])[:, None]
    x, y, z = np.clip(places, 0, size - 1)
    return np.where(((places >= 0) & (places < size)).all(axis=0)[:, None], level[z, y, x], 0)


def some_places(image, rng, margin):
    places = np.zeros((3, LANES), int)
    for axis in image.used:
        places[axis] = rng.integers(-margin, image.size[axis] + margin, LANES)
    return places


@executes("image_load image_load_mip", ALL)
def test_loads(architecture):
    forms = [(image._replace(levels=1 if image.pitch else 3), mip) for image in IMAGES for mip in (0, 1)]
    dmasks = itertools.cycle([0xF, 0x1, 0xA, 0x7, 0xC])
    cases = [
        (image, mip, next(dmasks), architecture.rdna and n % 3 == 0) for n, (image, mip) in enumerate(forms)
    ]
    programs = [
        program(
            architecture,
            "image_load" + "_mip" * mip,
            image,
            len(image.used) + mip,
            dmask,
            scattered=scattered,
        )
        for image, mip, dmask, scattered in cases
    ]
    for seed, ((image, mip, dmask, scattered), code) in enumerate(zip(cases, programs, strict=True)):
        rng = np.random.default_rng(seed)
        before, expected = prepare(architecture, image, seed)
        levels = rng.integers(0, 4, LANES) * mip
        places = some_places(image, rng, 1) >> np.minimum(levels, 2)
        set_addresses([*places[image.used], levels], np.int32, before, expected, step=1 + scattered)
        values = sum(
            fetch(view, places) * (levels == n)[:, None]
            for n, view in enumerate(image.views(before, np.uint32))
        )
        expect(expected, values[:, [n for n in range(4) if dmask >> n & 1]].astype(np.uint32))
        check(code, before, expected)


def test_a_load_takes_the_face_of_a_cube_for_a_layer():
    """As surfCubemapread does on an ordinary array."""
    image = IMAGES[5]
    before, expected = prepare(RDNA4_32, image)
    places = some_places(image, np.random.default_rng(0), 1)
    set_addresses(places, np.int32, before, expected)
    expect(expected, fetch(image.views(before, np.uint32)[0], places).astype(np.uint32))
    check(program(RDNA4_32, "image_load", image._replace(shape="CUBE"), 3), before, expected)


@executes("image_store image_store_mip", ALL)
def test_stores(architecture):
    cases = [(image._replace(levels=1 if image.pitch else 2), mip) for image in IMAGES for mip in (0, 1)]
    programs = [
        program(architecture, "image_store" + "_mip" * mip, image, len(image.used) + mip)
        for image, mip in cases
    ]
    for seed, ((image, mip), code) in enumerate(zip(cases, programs, strict=True)):
        rng = np.random.default_rng(seed)
        before, expected = prepare(architecture, image, seed)
        places, levels = some_places(image, rng, 1), rng.integers(0, 3, LANES) * mip
        set_addresses([*places[image.used], levels], np.int32, before, expected)
        views = image.views(expected, np.uint32)
        for lane in np.flatnonzero(before.active[0]):
            place = places[::-1, lane]
            if levels[lane] < len(views) and ((place >= 0) & (place < views[levels[lane]].shape[:3])).all():
                views[levels[lane]][tuple(place)] = before.vgpr[0, DATA : DATA + 4, lane]
        check(code, before, expected)


def from_srgb(encoded):
    return np.where(encoded <= 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)


@every_generation
@pytest.mark.parametrize(
    ("format", "selects", "widths"),
    [
        ("8_8_8_8_UNORM", (5, 6, 7, 4), (8, 8, 8, 8)),
        ("8_8_8_8_SRGB", (6, 5, 4, 7), (8, 8, 8, 8)),
        ("5_6_5_UNORM", (6, 5, 4, 1), (5, 6, 5)),
    ],
)
def test_formats_and_channel_orders_go_both_ways(architecture, format, selects, widths):
    image = Image("2D", (LANES, 2, 1), format, selects)
    load, store = (text(architecture, name, image, 2) for name in ("image_load", "image_store"))
    code = Program(f"{load}\nv_mov_b32 v1, 1\n{store}", architecture.targets)
    before, _ = prepare(architecture, image)
    texels = before.memory[0].view(f"u{sum(widths) // 8}")
    texels[:LANES] = np.random.default_rng(1).integers(0, 2 ** sum(widths), LANES)
    set_addresses([np.arange(LANES), np.zeros(LANES)], np.int32, before)
    after, active = run(code, before), before.active[0]

    shifts = np.cumsum([0, *widths])
    components = [
        (texels[:LANES].astype(int) >> shifts[n] & 2**bits - 1) / (2**bits - 1)
        for n, bits in enumerate(widths)
    ]
    if "SRGB" in format:
        components[:3] = map(from_srgb, components[:3])
    wanted = np.array(
        [components[select - 4] if select >= 4 else np.ones(LANES) for select in selects], np.float32
    )
    assert np.array_equal(after.vgpr[0, DATA : DATA + 4].view(np.float32)[:, active], wanted[:, active])
    assert np.array_equal(
        after.memory[0].view(texels.dtype)[LANES : 2 * LANES][active], texels[:LANES][active]
    )


@every_generation
def test_halves(architecture):
    image = IMAGES[1]
    before, expected = prepare(architecture, image)
    places = some_places(image, np.random.default_rng(0), 0)
    set_addresses(places[:2], np.int32, before, expected)
    expect(expected, fetch(image.views(before)[0], places).astype(np.float16).view(np.uint32))
    lines = [text(architecture, name, image, 2, suffix="d16") for name in ("image_load", "image_store")]
    check(
        Program("\n".join(lines), architecture.targets), before, expected
    )  # Halves hold these texels exactly.


PADDING = {WRAP: "wrap", MIRROR: "symmetric", CLAMP: "edge", BORDER: "constant"}
MARGIN = 40


def padded(level, modes):
    for axis, mode in enumerate(modes):

        def pad(values, left, right, mode, axis=axis):
            return np.pad(
                values, [(left, right) if n == 2 - axis else (0, 0) for n in range(4)], PADDING[mode]
            )

        if mode == MIRROR_ONCE:
            size = level.shape[2 - axis]
            level = pad(pad(level, size, 0, MIRROR), MARGIN - size, MARGIN, CLAMP)
        else:
            level = pad(level, MARGIN, MARGIN, mode)
    return level


def sample(image, level, places, modes, linear):
    """`places` are in texels."""
    level = padded(level, modes[: image.axes]).astype(np.float64)
    places = places.copy()
    places[: image.axes] += MARGIN - 0.5 * linear
    if image.axes < 3:
        places[2] = np.clip(np.rint(places[2]), 0, image.size[2] - 1)
    first = np.floor(places).astype(int)
    fractions = (places - first) * linear
    return sum(
        fetch(level, first + np.array(corner)[:, None])
        * np.where(np.array(corner)[:, None], fractions, 1 - fractions).prod(axis=0)[:, None]
        for corner in itertools.product((0, 1), repeat=3)
    )


def fractional_places(image, rng, margin):
    places = some_places(image, rng, margin).astype(np.float64)
    places[image.used] += rng.integers(0, 8, (len(image.used), LANES)) / 8
    return places


@pytest.mark.parametrize(
    ("architecture", "name"),
    [executing("image_sample", each, "image_sample") for each in (GFX90A, RDNA[0], RDNA[2])]
    + [executing("image_sample_lz", each, "image_sample_lz") for each in RDNA[1:]],
    ids=str,
)
def test_filters_and_address_modes(architecture, name):
    programs = [program(architecture, name, image, len(image.used)) for image in IMAGES]
    all_modes = itertools.cycle([WRAP, MIRROR, CLAMP, BORDER, MIRROR_ONCE])
    for (image, code), linear in itertools.product(zip(IMAGES, programs, strict=True), (False, True)):
        modes = tuple(itertools.islice(all_modes, 3))
        normalized = WRAP in modes or MIRROR in modes
        before, expected = prepare(architecture, image, modes=modes, linear=linear, normalized=normalized)
        places = fractional_places(image, np.random.default_rng(len(image.used)), 15)
        scales = [image.size[axis] if normalized and axis < image.axes else 1 for axis in image.used]
        set_addresses(places[image.used] / np.array(scales)[:, None], np.float32, before, expected)
        expect(expected, sample(image, image.views(before)[0], places, modes, linear).astype(np.float32) + 0)
        check(code, before, expected)


@executes("image_sample_l image_sample_d", RDNA)
@pytest.mark.parametrize("mip_filter", [0, 1, 2])
def test_levels_of_detail(architecture, mip_filter):
    image, rng = Image("2D", (16, 8, 1), levels=4), np.random.default_rng(mip_filter)
    places = fractional_places(image, rng, 0) / np.array([16, 8, 1])[:, None]
    lods = rng.integers(-4, 18, LANES) / 4
    # The longer gradient is that of y, in texels: a 3-4-5 triangle of length 2^lod, just over.
    gradients = [2**lods / 64, 0 * lods, 0.6001 * 2**lods / 16, 0.8001 * 2**lods / 8]
    programs = [
        program(architecture, "image_sample_l", image, 3),
        program(architecture, "image_sample_d", image, 6),
    ]
    for code, addresses in zip(programs, ([*places[:2], lods], [*gradients, *places[:2]]), strict=True):
        before, expected = prepare(architecture, image, linear=True, normalized=True, mip_filter=mip_filter)
        set_addresses(addresses, np.float32, before, expected)
        chosen = np.clip([0 * lods, np.floor(lods + 0.5), lods][mip_filter], 0, 3)
        values = sum(
            sample(image, level, places * np.array(level.shape[2::-1])[:, None], (CLAMP,) * 3, True)
            * np.maximum(1 - abs(chosen - n), 0)[:, None]
            for n, level in enumerate(image.views(before))
        )
        expect(expected, values.astype(np.float32) + 0)
        check(code, before, expected)


@executes("image_gather4_lz", RDNA)
def test_gather(architecture):
    """The order is that of Vulkan's OpImageGather."""
    image = IMAGES[1]
    before, expected = prepare(architecture, image, modes=(BORDER,) * 3)
    places = fractional_places(image, np.random.default_rng(0), 1)
    set_addresses(places[:2], np.float32, before, expected)
    first = np.floor(places - [[0.5], [0.5], [0]]).astype(int)
    corners = [(0, 1, 0), (1, 1, 0), (1, 0, 0), (0, 0, 0)]
    greens = [fetch(image.views(before)[0], first + np.array(corner)[:, None])[:, 1] for corner in corners]
    expect(expected, np.stack(greens, axis=1))
    check(program(architecture, "image_gather4_lz", image, 2, dmask=2), before, expected)


@every_generation
def test_what_is_not_implemented_stops_the_wave_and_so_does_a_bad_address(architecture):
    code = program(architecture, "image_load", IMAGES[1], 2)
    for image, stop in [
        (Image("CUBE", (4, 4, 6)), Stop.ILLEGAL),
        (Image("2D", (4, 4, 1), "8_24_UNORM"), Stop.ILLEGAL),
        (Image("2D", (4096, 4, 1)), Stop.FAULT),
    ]:
        before, _ = prepare(architecture, image)
        set_addresses([np.ones(LANES)] * 2, np.int32, before)
        assert_same(run(code, before, stop=stop), before, before, image)
