#!/usr/bin/env python3
"""Writes the tables of docs/isa.md from the rows in src/isa/table. The text around them is kept."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PAGE = ROOT / "docs" / "isa.md"

TARGETS = ("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1151", "gfx1201", "gfx1250")
GROUPS = {"CDNA": TARGETS[:3], "CDNA3_UP": TARGETS[1:3], "RDNA": TARGETS[3:]}
GROUPS |= {"RDNA3": TARGETS[3:5], "RDNA4": TARGETS[5:6], "GFX12": TARGETS[5:]}

# Patterns of mnemonics, and what is known of their error. The tests in tests/isa hold them to it.
APPROXIMATE = {
    "v_rcp_f16 v_rcp_f32 v_rcp_f64 v_rcp_iflag_f32 v_sqrt_* v_rsq_f16 v_rsq_f32": "under 1 ulp",
    "v_rsq_f64": "under 2 ulp",
    "v_exp_* v_log_* v_sin_* v_cos_* v_tanh_* v_rcp_bf16 v_rsq_bf16": "under 1 ulp",
    "image_sample image_sample_[ld] image_sample_lz": "[weights of 8 bits](images.md#accuracy)",
    "v_s_*": "as the instruction for all lanes",
    "v_dot2*_f16 v_dot2*_bf16 v_dot4_f32_*": "2 ulp of the sum of the terms' magnitudes",
    "v_mfma_f32_* v_mfma_scale_* v_mfma_f64_* v_smfmac_f32_*": "K/2 ulp of the sum of the terms' magnitudes",
    "v_wmma_f* v_wmma_bf16* v_wmma_scale*": "8 F32 ulp of the same, then one rounding to a 16-bit result",
    "v_swmmac_f* v_swmmac_bf16*": "the same",
}

# The same for those that stop the queue, and why.
MISSING = {
    "image_*_pck* image_atomic_* image_get_* image_msaa_load": "HIP and OpenCL do not use them",
    "image_sample_[bc]* image_sample*_o* image_sample_d_* image_gather4 image_gather4h": "the same",
    "image_gather4_[bco]* image_gather4_l image_gather4_l*_o": "the same",
    "image_bvh*": "ray tracing is not emulated",
    "s_rfe_* s_sethalt s_sendmsghalt": "for trap handlers, which are never run",
    "tensor_save tensor_stop": "the same",
    "s_code_end v_illegal": "illegal on hardware too",
    "s_subvector_loop_*": "no compiler or library for these targets uses sub-vector mode",
    "v_mfma_ld_scale_b32": "has a meaning only as the first half of a `v_mfma_scale_*`, where it is run",
    "buffer_store_lds_dword": "a leftover of GCN that later targets dropped, and no compiler emits",
    "ds_ordered_count ds_*_gs_reg_rtn": "need GDS, which the driver gives to no compute process",
    "s_alloc_vgpr *_load_block *_store_block": "for dynamic VGPRs, which no HIP kernel has",
    "global_atomic_ordered_add_b64": "for the stream output of graphics shaders",
    "ds_bvh_stack_*": "ray tracing is not emulated",
    "v_screen_partition_4se_b32": "for graphics shaders",
}
UNDECODED = {
    "exp export *ds_param_load *ds_direct_load": "for graphics shaders; these are not decoded either"
}


class Row(NamedTuple):
    mnemonics: dict[str, str]  # By target.
    is_missing: bool


def read_rows() -> list[Row]:
    rows = []
    for table in sorted((ROOT / "src" / "isa" / "table").glob("*.def")):
        for name, shape, rest in re.findall(r"^OP\((\w+), (\w+), (.*)$", table.read_text(), re.MULTILINE):
            mnemonics: dict[str, str] = {}
            for groups, other in re.findall(r'(?:ON|AS)\(([\w |]+), \w+, \d+(?:, "(\w+)")?\)', rest):
                for group in groups.split(" | "):
                    mnemonics |= dict.fromkeys(GROUPS.get(group, [group.lower()]), other or name)
            rows.append(Row(mnemonics, shape == "MISSING"))
    return rows


def matches(mnemonic: str, groups: Iterable[str]) -> bool:
    return any(fnmatchcase(mnemonic, pattern) for group in groups for pattern in group.split())


def mnemonics_of(rows: Iterable[Row], target: str, *, missing: bool) -> set[str]:
    return {row.mnemonics[target] for row in rows if target in row.mnemonics and row.is_missing == missing}


def markdown(heading: Sequence[str], lines: Iterable[Sequence[object]]) -> str:
    return "".join(
        f"| {' | '.join(map(str, line))} |\n" for line in (heading, ["---"] * len(heading), *lines)
    )


def summary(rows: list[Row]) -> str:
    lines = []
    for target in TARGETS:
        running, missing = (mnemonics_of(rows, target, missing=state) for state in (False, True))
        approximate = sum(matches(mnemonic, APPROXIMATE) for mnemonic in running)
        lines.append((target, len(running) - approximate, approximate, len(missing)))
    return markdown(("target", "bit-exact", "approximate", "missing"), lines)


def listing(notes: dict[str, str], title: str) -> str:
    lines = ((", ".join(f"`{pattern}`" for pattern in group.split()), note) for group, note in notes.items())
    return markdown(("instructions", title), lines)


def render(page: str) -> str:
    rows = read_rows()
    tables = {
        "summary": summary(rows),
        "approximate": listing(APPROXIMATE, "error"),
        "missing": listing(MISSING | UNDECODED, "reason"),
    }
    generated = r"(<!-- (\w+): made by tools/isa_page.py -->\n)(?:\|.*\n)*"
    return re.sub(generated, lambda found: found[1] + tables[found[2]], page)


if __name__ == "__main__":
    PAGE.write_text(render(PAGE.read_text()))
