"""gdb's own tests of AMD GPUs, from the source that the SDK's gdb was built of."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from harness import BUILD, execute, morgana, on_gpu
from runs import write_script

pytestmark = pytest.mark.conformance

HOST = "x86_64-pc-linux-gnu"

# The tests pass an option for call frame information, which only AMD's own LLVM has.
HIPCC = """for word; do
    shift
    [ "$word" = -mllvm=-amdgpu-spill-cfi-saved-regs ] || set -- "$@" "$word"
done
exec /usr/bin/hipcc "$@"
"""

# All results but passes. RDNA has no precise memory, and so the chip misses a watchpoint in a kernel's
# last store. morgana's watchpoints are always precise.
LAST_STORE = "gdb.rocm/watchpoint-at-end-of-shader.exp"
OTHER_RESULTS = {
    "mi350x": [],
    "mi300x": [],
    "w7900": [
        ("UNSUPPORTED", f"{LAST_STORE}: precise_memory=on: target does not support precise memory"),
        ("XPASS", f"{LAST_STORE}: precise_memory=off: continue"),
    ],
}


@pytest.fixture(scope="module")
def testsuite(tmp_path_factory):
    directory = tmp_path_factory.mktemp("source")
    root = Path(json.loads(morgana("sdk", "status", "--json").stdout)["root"])
    (archive,) = root.glob("usr/src/gdb.tar.*")
    execute("tar", "-xf", archive, "-C", directory, "--strip-components=1", "--wildcards", "*/gdb/testsuite")
    return directory / "gdb" / "testsuite"


@pytest.mark.parametrize("profile", OTHER_RESULTS)
def test_gdb_rocm(profile, testsuite, tmp_path):
    triplets = "".join(f"set {name}_triplet {HOST}\n" for name in ("build", "host", "target"))
    (tmp_path / "site.exp").write_text(f"{triplets}set tool_root_dir {tmp_path}\n")
    write_script(tmp_path / "hipcc", HIPCC)
    command = ("runtest", "--tool", "gdb", "--srcdir", testsuite, "--directory", "gdb.rocm")
    settings = ("GDB=/usr/lib/morgana-gdb/bin/gdb", "GDB_DATA_DIRECTORY=/usr/lib/morgana-gdb/share/gdb")
    on_gpu(*command, *settings, flags=("--profile", profile), cwd=tmp_path, status=None, timeout=3600)
    (BUILD / "conformance").mkdir(exist_ok=True)
    shutil.copy(tmp_path / "gdb.log", BUILD / "conformance" / f"gdb.rocm-{profile}.log")

    results = re.findall(r"^([A-Z]+): (.*)", (tmp_path / "gdb.sum").read_text(), re.MULTILINE)
    print(profile, dict(Counter(outcome for outcome, _ in results)))
    assert [result for result in results if result[0] != "PASS"] == OTHER_RESULTS[profile]
    passed = {name.split(":")[0] for outcome, name in results if outcome == "PASS"}
    assert passed == {f"gdb.rocm/{path.name}" for path in testsuite.glob("gdb.rocm/*.exp")}
