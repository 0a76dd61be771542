"""The matrix instructions by their names, and where their elements lie, after AMD's CDNA manuals.

Each layout is a pair of arrays, (lane, item), indexed like the matrix.
"""

import re
from typing import NamedTuple

import numpy as np
from elements import BITS

ALL, CDNA3_UP = ("gfx90a", "gfx942", "gfx950"), ("gfx942", "gfx950")
EIGHT_BIT = [f"{a}_{b}" for a in ("fp8", "bf8") for b in ("fp8", "bf8")]


def _names(prefix, sizes, types, targets):
    return {f"v_{prefix}_{size}{kind}": targets for size in sizes.split() for kind in types}


_HALVES, _FLOAT8 = ["_f16", "_bf16"], [f"_{pair}" for pair in EIGHT_BIT]
TARGETS_OF = (
    _names("mfma_f32", "32x32x1_2b 16x16x1_4b 4x4x1_16b 32x32x2 16x16x4", ["_f32"], ALL)
    | _names("mfma_f32", "32x32x4_2b 16x16x4_4b 4x4x4_16b 32x32x8 16x16x16", _HALVES, ALL)
    | _names("mfma_i32", "32x32x4_2b 16x16x4_4b 4x4x4_16b", ["_i8"], ALL)
    | _names("mfma_f64", "16x16x4 4x4x4_4b", ["_f64"], ALL)
    | _names("mfma_f32", "32x32x2 16x16x2 4x4x2 32x32x4 16x16x8", ["bf16"], ("gfx90a",))
    | _names("mfma_i32", "32x32x8 16x16x16", ["i8"], ("gfx90a",))
    | _names("mfma_f32", "16x16x8 32x32x4", ["_xf32"], ("gfx942",))
    | _names("mfma_i32", "32x32x16 16x16x32", ["_i8"], CDNA3_UP)
    | _names("mfma_f32", "32x32x16 16x16x32", _FLOAT8, CDNA3_UP)
    | _names("smfmac_f32", "32x32x16 16x16x32", _HALVES, CDNA3_UP)
    | _names("smfmac_i32", "32x32x32 16x16x64", ["_i8"], CDNA3_UP)
    | _names("smfmac_f32", "32x32x32 16x16x64", _FLOAT8, CDNA3_UP)
    | _names("mfma_f32", "32x32x16 16x16x32", _HALVES, ("gfx950",))
    | _names("mfma_i32", "32x32x32 16x16x64", ["_i8"], ("gfx950",))
    | _names("mfma_f32", "32x32x64 16x16x128", ["_f8f6f4"], ("gfx950",))
    | _names("mfma_scale_f32", "32x32x64 16x16x128", ["_f8f6f4"], ("gfx950",))
    | _names("smfmac_f32", "32x32x32 16x16x64", _HALVES, ("gfx950",))
    | _names("smfmac_i32", "32x32x64 16x16x128", ["_i8"], ("gfx950",))
    | _names("smfmac_f32", "32x32x64 16x16x128", _FLOAT8, ("gfx950",))
)

# gfx90a's own names leave out the number of blocks.
_UNNAMED_BLOCKS = {"32x32x2bf16": 2, "16x16x2bf16": 4, "4x4x2bf16": 16}


class Shape(NamedTuple):
    edge: int
    depth: int
    blocks: int
    a: str
    b: str
    result: str
    sparse: bool


def shape_of(mnemonic):
    pattern = r"v_(\w+?)_([fi]32|f64)_((\d+)x\d+x(\d+)(?:_(\d+)b_)?_?(\w+))"
    family, result, tail, edge, depth, blocks, sources = re.fullmatch(pattern, mnemonic).groups()
    types = sources.replace("f8f6f4", "fp8").split("_")
    blocks = int(blocks or _UNNAMED_BLOCKS.get(tail, 1))
    return Shape(int(edge), int(depth), blocks, types[0], types[-1], result, family == "smfmac")


def spelled_for(mnemonic, target):
    if target != "gfx90a":
        return mnemonic
    old = re.sub(r"(x\d+)(_\d+b)?_", r"\1", mnemonic)
    return old + "_1k" if mnemonic.endswith("_bf16") else old


def source_layout(shape, element, depth):
    """Of A or B as [block, row or column, k]. Eight registers are two operands of half the depth."""
    block, outer, k = np.indices((shape.blocks, shape.edge, depth))
    in_lane = depth * shape.edge * shape.blocks // 64
    first_item = 0
    if in_lane * BITS[element] == 256:
        in_lane, depth = in_lane // 2, depth // 2
        first_item, k = k // depth * in_lane, k % depth
    return outer + shape.edge * (block + shape.blocks * (k // in_lane)), first_item + k % in_lane


def result_layout(shape):
    """Of C or D as [block, row, column]."""
    edge = shape.edge
    block, row, column = np.indices((shape.blocks, edge, edge))
    if shape.result == "f64":
        # For 4x4x4 the manual puts blocks outermost. AMD's matrix instruction calculator is followed here.
        return column + edge * block + 16 * (row % 4), row // 4
    blocks_in_item = -(-64 // (edge * edge // 4))
    rows_in_item = 64 // blocks_in_item // edge
    groups = edge // (4 * rows_in_item)
    item = row % 4 + 4 * (row // (4 * rows_in_item) + groups * (block // blocks_in_item))
    return column + edge * (row // 4 % rows_in_item + rows_in_item * (block % blocks_in_item)), item


def place(matrix, layout):
    """A matrix [wave, ...] as [wave, lane, item]."""
    lane, item = layout
    held = np.zeros((len(matrix), 64, item.max() + 1), matrix.dtype)
    held[:, lane, item] = matrix
    return held
