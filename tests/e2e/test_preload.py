"""libmorgana.so as a guest in other people's processes."""

import ctypes
import re
import sys

import pytest
from harness import BUILD, ROOT, compile_c, execute, morgana

LIBRARY = BUILD / "lib" / "libmorgana.so"


@pytest.fixture
def library(tmp_path):
    """A name for LD_PRELOAD, which cannot hold the spaces that the checkout's path may have."""
    (tmp_path / LIBRARY.name).symlink_to(LIBRARY)
    return tmp_path / LIBRARY.name


def test_it_needs_only_libc_and_exports_only_what_it_interposes():
    assert re.findall(r"\(NEEDED\).*\[(.*)\]", execute("readelf", "-d", LIBRARY).stdout) == ["libc.so.6"]
    exported = execute("nm", "-D", "--defined-only", "--format=just-symbols", LIBRARY).stdout.split()
    libc = ctypes.CDLL("libc.so.6")
    foreign = {name for name in exported if not hasattr(libc, name) and not re.match("__[fl]?xstat", name)}
    sources = "".join(path.read_text() for path in (ROOT / "src/preload").iterdir())
    stubs = re.findall(r"^MG_HOOK\((\w+)", sources, re.MULTILINE)
    families = ("nccl", "_ZN3c10", "MPI_", "hipGraph", "hipStreamEndCapture", "hipStreamQuery")
    assert {name for name in foreign - set(stubs) if not name.startswith(families)} == {
        "__asan_default_options",
        "__hipRegisterFatBinary",
        "hipEventQuery",
        "hipExtMallocWithFlags",
        "hipFree",
        "hipFreeAsync",
        "hipIpcOpenMemHandle",
        "hipMalloc",
        "hipMallocAsync",
        "hipMallocFromPoolAsync",
        "hipMemAddressReserve",
        "hsa_amd_ipc_memory_attach",
        "hsa_amd_ipc_memory_create",
        "hsa_amd_ipc_memory_detach",
        "hsa_amd_memory_async_batch_copy",
        "hsa_amd_memory_async_copy",
        "hsa_amd_memory_async_copy_on_engine",
        "hsa_amd_memory_async_copy_rect",
        "hsa_amd_memory_pool_allocate",
        "hsa_amd_memory_pool_free",
        "hsa_amd_signal_async_handler",
        "hsa_amd_vmem_address_free",
        "hsa_amd_vmem_address_reserve",
        "hsa_amd_vmem_address_reserve_align",
        "hsa_amd_vmem_handle_create",
        "hsa_code_object_reader_create_from_memory",
        "hsa_code_object_reader_destroy",
        "hsa_executable_freeze",
        "hsa_queue_add_write_index_screlease",
        "hsa_shut_down",
        "hsa_signal_destroy",
        "hsa_signal_load_relaxed",
        "hsa_signal_silent_store_relaxed",
        "hsa_signal_wait_scacquire",
    }
    assert not {"mmap", "munmap", "close", "malloc"} & set(exported)


def test_a_process_that_never_opens_the_gpu_gets_no_thread_descriptor_or_memory():
    script = "ls /proc/$$/task | wc -l; ls -l /proc/$$/fd; cat /proc/$$/maps"
    threads, rest = morgana("run", "--", "sh", "-c", script).stdout.split("\n", 1)
    assert threads == "1"
    assert "libmorgana.so" in rest
    assert "morgana-arena" not in rest and "socket:" not in rest


def test_it_does_nothing_without_a_node(library):
    command = ["sh", "-c", "ls /dev/kfd /sys/class/kfd; cat /dev/null"]
    plain, preloaded = execute(*command), execute(*command, env={"LD_PRELOAD": library})
    assert (preloaded.stdout, preloaded.stderr) == (plain.stdout, plain.stderr)


def test_a_node_that_has_gone_is_named(library, tmp_path):
    env = {"LD_PRELOAD": library, "MORGANA_NODE_DIR": tmp_path / "gone"}
    stderr = execute("cat", "/dev/kfd", env=env, status=1).stderr
    assert f"no node at {tmp_path}/gone" in stderr and "No such device" in stderr


def test_the_gpu_can_be_opened_before_its_constructor_has_run(tmp_path):
    """The constructors of a program's libraries run before those of a preloaded one."""
    source = r"""
        #include <fcntl.h>
        #include <stdio.h>
        #include <sys/ioctl.h>
        __attribute__((constructor)) static void early(void) {
            unsigned version[2] = {0};
            int result = ioctl(open("/dev/kfd", O_RDWR), _IOR('K', 1, version), version);
            printf("%d %u\n", result, version[0]);
        }
    """
    library = compile_c(tmp_path / "libearly.so", source, "-shared", "-fPIC")
    main = compile_c(tmp_path / "main", "int main(void) { return 0; }", "-Wl,--no-as-needed", library)
    assert morgana("run", "--", main).stdout == "0 1\n"


def test_a_program_built_with_address_sanitizer_runs_and_is_still_checked(tmp_path):
    source = r"""
        #include <fcntl.h>
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) {
            fprintf(stderr, "opened %d\n", open("/dev/kfd", O_RDWR) >= 0);
            char *bytes = malloc(4);
            return bytes[4];
        }
    """
    stderr = morgana("run", "--", compile_c(tmp_path / "main", source, "-fsanitize=address"), status=1).stderr
    assert "opened 1" in stderr and "heap-buffer-overflow" in stderr


def test_an_older_glibc_does_not_lead_to_its_oldest_functions(library, tmp_path):
    """The stand-in answers as dlsym did before glibc 2.36, and so in Ubuntu 22.04 and RHEL 9."""
    loader = """
        #include <dlfcn.h>
        void *dlsym(void *handle, const char *name) {
            void *oldest = dlvsym(RTLD_NEXT, name, "GLIBC_2.2.5");
            return oldest ? oldest : dlvsym(RTLD_NEXT, name, "GLIBC_2.33");
        }
    """
    source = r"""
        #include <glob.h>
        #include <stdio.h>
        #include <stdlib.h>
        int main(void) {
            glob_t found;
            printf("%s %d\n", realpath("/proc/..", NULL), glob("dangling", 0, NULL, &found));
        }
    """
    older = compile_c(tmp_path / "older.so", loader, "-D_GNU_SOURCE", "-shared", "-fPIC")
    main = compile_c(tmp_path / "main", source)
    (tmp_path / "dangling").symlink_to("nowhere")
    assert execute(main, env={"LD_PRELOAD": f"{library} {older}"}, cwd=tmp_path).stdout == "/ 0\n"


def test_python_finds_the_device_files():
    script = """
import glob, os, pathlib, stat
print(*sorted(glob.glob("/sys/class/drm/renderD*")))
print(stat.S_ISCHR(os.fstat(os.open("/dev/kfd", os.O_RDWR)).st_mode))
print(pathlib.Path("/sys/class/drm/card1/device/product_name").read_text().strip())
"""
    assert morgana("run", "--gpus-per-node", 2, "--", sys.executable, "-c", script).stdout.splitlines() == [
        "/sys/class/drm/renderD128 /sys/class/drm/renderD129",
        "True",
        "AMD Instinct MI350X",
    ]


def test_a_runtime_too_old_for_the_profile_is_named(tmp_path):
    """The stand-in has what morgana looks for in ROCr: its status names and its list of targets."""
    source = """
        #include <fcntl.h>
        const char *text[] = {"HSA_STATUS_SUCCESS", "amdgcn-amd-amdhsa--gfx900", "amdgcn-amd-amdhsa--gfx942"};
        int start(void) { return open("/dev/kfd", O_RDWR) < 0; }
    """
    library = compile_c(tmp_path / "libhsa-runtime64.so", source, "-shared", "-fPIC")
    main = compile_c(tmp_path / "main", "int start(void); int main(void) { return start(); }", library)
    stderr = morgana("run", "--profile", "mi350x", "--", main).stderr
    assert f"{library} is too old for profile mi350x: it does not know gfx950" in stderr
    assert morgana("run", "--profile", "mi300x", "--", main).stderr == ""
