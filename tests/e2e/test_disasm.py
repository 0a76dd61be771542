"""The decoder, the disassembler and `morgana disasm`, against LLVM's tools."""

import json
import random
import re

import machine_code
import pytest
from harness import in_sdk, morgana
from machine_code import TARGETS

KERNELS = """
#define KERNEL extern "C" __attribute__((global)) void
typedef float four __attribute__((ext_vector_type(4)));
__attribute__((device, noinline)) double helper(double x, long n) { return x / n + __builtin_sqrt(x); }
KERNEL divide(double *x, long *n) {
    int i = __builtin_amdgcn_workitem_id_x();
    x[i] = helper(x[i], n[i] / n[0]);
}
KERNEL product(four *c, float *a, _Float16 *h, int n) {
    __attribute__((shared)) float tile[64];
    int i = __builtin_amdgcn_workitem_id_x();
    tile[i] = h[i] * h[i + 1];
    __builtin_amdgcn_s_barrier();
    for (int k = 0; k < n; k++)
#ifndef __GFX9__
        c[i] = c[i] * a[k] + tile[k & 63];
#else
        c[i] = __builtin_amdgcn_mfma_f32_16x16x4f32(a[k], tile[k & 63], c[i], 0, 0, 0);
#endif
    __atomic_fetch_add(a + i, __builtin_amdgcn_mov_dpp(n + i, 0x111, 15, 15, true), __ATOMIC_SEQ_CST);
}
"""


def listing(*arguments):
    """{(target, function): [(address, text)]}"""
    functions = {}
    for line in filter(None, morgana("disasm", *arguments).stdout.splitlines()):
        if match := re.fullmatch(r" +([0-9a-f]+):(?: [0-9a-f]{8})+  +(.*)", line):
            next(reversed(functions.values())).append((int(match[1], 16), match[2]))
        else:
            functions[tuple(line.removesuffix(":").split(" ", 1))] = []
    return functions


def raw_listing(path, target, code):
    path.write_bytes(code)
    (lines,) = listing("--raw", "--target", target, path).values()
    return lines


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The kernels as a code object, as bundles, and in a host library made of two files."""
    directory = tmp_path_factory.mktemp("disasm")
    (directory / "kernels.hip").write_text('#include "launch.h"\n' + KERNELS)
    (directory / "other.hip").write_text(
        '#include "launch.h"\n__attribute__((global)) void other(int *x) { *x = 1; }'
    )
    (directory / "launch.h").write_text(
        "struct dim3 { unsigned x, y, z; };\n"
        'extern "C" int hipLaunchKernel(const void *, dim3, dim3, void **, unsigned long, void *);\n'
    )
    script = """
        cc="clang++ -nogpuinc -nogpulib -O2"
        for target in gfx90a gfx942 gfx950 gfx1151 gfx1201 gfx1250; do
            $cc --offload-arch=$target --offload-device-only --no-gpu-bundle-output kernels.hip -o $target.co
        done
        $cc --offload-arch=gfx1100 -mwavefrontsize64 --offload-device-only --no-gpu-bundle-output \\
            kernels.hip -o gfx1100.co
        $cc --offload-arch=gfx1030 --offload-device-only --no-gpu-bundle-output other.hip -o gfx1030.co
        both="--offload-arch=gfx942 --offload-arch=gfx950"
        $cc $both --offload-device-only kernels.hip -o plain.bundle
        $cc $both --offload-device-only --offload-compress kernels.hip -o packed.bundle
        $cc $both -fPIC -c kernels.hip
        $cc --offload-arch=gfx950 --offload-arch=gfx1030 --offload-compress -fPIC -c other.hip
        clang++ -shared kernels.o other.o -o library.so
    """
    in_sdk("sh", "-ec", script, cwd=directory)
    return directory


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("variants", [5, pytest.param(30, marks=pytest.mark.conformance)])
def test_every_opcode_in_every_encoding_reads_as_in_llvm_mc(target, variants, tmp_path):
    samples = machine_code.samples(target, variants, seed=variants)
    assert len(samples) > 2 * len(machine_code.opcodes(target))
    texts = dict(raw_listing(tmp_path / "code", target, b"".join(samples)))
    wrong, address = [], 0
    for code, text in samples.items():
        if texts.get(address) != text:
            wrong.append(f"{code.hex()}: {texts.get(address)}, expected {text}")
        address += len(code)
    assert not wrong, "\n".join(wrong[:20])


@pytest.mark.parametrize("target", TARGETS)
def test_random_bytes_decode_only_to_instructions_that_the_target_has(target, tmp_path):
    lines = raw_listing(tmp_path / "code", target, random.Random(1).randbytes(1 << 18))
    found = {machine_code.mnemonic_of(text) for _, text in lines}
    assert len(found) > 800
    assert found - machine_code.mnemonics(target) == {".long"}


@pytest.mark.parametrize(
    ("words", "why"),
    [
        ("7e0002ff", "its literal is missing"),
        ("d1010000", "its second word is missing"),
        ("d1010000 000200ff", "VOP3 has no literal"),
        ("7e0002d1", "a reserved source"),
        ("7ffe0900", "v[255:256]"),
        ("c0121f00 00000000", "s[124:139]"),
        ("7e0002f9 00070600", "a reserved SDWA selector"),
        ("7e0002fa ff010000", "a reserved DPP control"),
        ("d3ad0500 04020100", "a reserved F8F6F4 format"),
        ("d3c50000 04020000", "a scalar register as the A of an MFMA"),
        ("d04500fd 00020100", "a compare that writes to src_scc"),
    ],
)
def test_a_bad_encoding_is_shown_as_data(words, why, tmp_path):
    code = b"".join(bytes.fromhex(word)[::-1] for word in words.split())
    assert raw_listing(tmp_path / "code", "gfx950", code)[0] == (0, f".long 0x{words[:8]}"), why


def test_bytes_after_the_last_word_are_shown(tmp_path):
    lines = raw_listing(tmp_path / "code", "gfx950", bytes.fromhex("000081bf12ab"))
    assert lines == [(0, "s_endpgm"), (4, ".byte 0x12"), (5, ".byte 0xab")]


@pytest.mark.parametrize("target", TARGETS)
def test_compiled_code_reads_as_in_llvm_objdump(built, target):
    attributes = (
        "+wavefrontsize64" if target == "gfx1100" else "+real-true16" * (target in machine_code.GFX12)
    )
    dump = in_sdk("llvm-objdump", "-d", f"--mattr={attributes}", built / f"{target}.co").stdout
    expected = {
        int(at, 16): text for text, at in re.findall(r"^\t(.*?) *// ([0-9A-F]+):", dump, re.MULTILINE)
    }
    functions = listing(built / f"{target}.co")
    assert list(functions) == [(target, name) for name in ("_Z6helperdl", "divide", "product")]
    for lines in functions.values():
        assert lines == [(address, expected[address]) for address, _ in lines]
    padding = set(expected) - {address for lines in functions.values() for address, _ in lines}
    assert {expected[address] for address in padding} <= {"s_nop 0", "s_code_end"}


@pytest.mark.parametrize("file", ["plain.bundle", "packed.bundle", "library.so"])
def test_code_objects_are_found_in_bundles_and_host_files(built, file):
    for target in ("gfx942", "gfx950"):
        (alone,) = listing("--function", "product", built / f"{target}.co").values()
        (bundled,) = listing("--target", target, "--function", "product", built / file).values()
        assert [text for _, text in bundled] == [text for _, text in alone]


def test_list_names_the_functions_of_every_bundle(built):
    names = [f"{t} {name}" for t in ("gfx942", "gfx950") for name in ("_Z6helperdl", "divide", "product")]
    assert morgana("disasm", "--list", built / "library.so").stdout.splitlines() == [
        *names,
        "gfx950 _Z5otherPi",
    ]


def test_json_holds_the_same_listing(built):
    functions = json.loads(morgana("disasm", "--json", built / "gfx950.co").stdout)["functions"]
    assert listing(built / "gfx950.co") == {
        (function["target"], function["name"]): [(i["address"], i["text"]) for i in function["instructions"]]
        for function in functions
    }


def test_functions_without_sizes_reach_to_the_next(tmp_path):
    source = ".type first,@function\n.type second,@function\nfirst: s_nop 1\ns_nop 2\nsecond: s_endpgm\n"
    options = ("-triple=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-filetype=obj")
    in_sdk("llvm-mc", *options, "-o", tmp_path / "hand.o", input=source)
    assert listing(tmp_path / "hand.o") == {
        ("gfx942", "first"): [(0, "s_nop 1"), (4, "s_nop 2")],
        ("gfx942", "second"): [(8, "s_endpgm")],
    }


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("absent", 1, "cannot read absent: No such file"),
        ("launch.h", 1, "neither an ELF file nor an offload bundle"),
        ("/bin/sh", 1, "no .hip_fatbin section"),
        ("gfx1030.co", 1, "it has code for gfx1030, and none for gfx90a, gfx942, gfx950, gfx1100, gfx1151"),
        ("--target gfx90a plain.bundle", 1, "it has code for gfx942 gfx950, and none for gfx90a"),
        ("--function nothing gfx950.co", 1, "no function has 'nothing' in its name"),
        (
            "--target gfx95 gfx950.co",
            2,
            "unknown target 'gfx95' (choose from gfx90a, gfx942, gfx950, gfx1100, gfx1151, gfx1200, gfx1201,",
        ),
        ("--raw gfx950.co", 2, "--raw needs a --target"),
        ("gfx942.co gfx950.co", 2, "one FILE"),
    ],
)
def test_mistakes_are_named(built, arguments, status, message):
    done = morgana("disasm", *arguments.split(), cwd=built, status=status)
    assert message in done.stderr
    assert not done.stdout


@pytest.mark.parametrize("file", ["gfx950.co", "plain.bundle", "packed.bundle"])
def test_damaged_files_end_in_a_listing_or_an_error(built, file, tmp_path):
    whole, damaged, rng = (built / file).read_bytes(), tmp_path / "damaged", random.Random(2)
    for length in (5, 30, 70, len(whole) // 2, len(whole) - 1):
        damaged.write_bytes(whole[:length])
        morgana("disasm", damaged, status=1)
    for _ in range(60):
        image = bytearray(whole)
        for _ in range(8):  # The headers are at the start, and the section and symbol tables at the end.
            image[rng.choice((rng.randrange(256), -rng.randrange(1500)))] = rng.choice((0, 1, 0x7F, 0xFF))
        damaged.write_bytes(image)
        assert morgana("disasm", damaged, status=None).returncode in (0, 1)


def test_a_delay_with_a_reserved_field_is_a_number(tmp_path):
    code = b"".join(word.to_bytes(4, "little") for word in (0xBF870001, 0xBF870071))
    texts = [text for _, text in raw_listing(tmp_path / "code", "gfx1151", code)]
    assert texts == ["s_delay_alu instid0(VALU_DEP_1)", "s_delay_alu 113"]
