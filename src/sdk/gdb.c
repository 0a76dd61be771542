/* Builds gdb in a draft of the SDK. */
#include "sdk/gdb.h"

#include <stdlib.h>

#include "base/cores.h"
#include "base/path.h"
#include "sdk/sdk.h"

const char *const mg_sdk_gdb_packages[] = {
    "gdb-source",      "amd-dbgapi-dev", "libgmp-dev", "libmpfr-dev", "libexpat1-dev",
    "libreadline-dev", "libncurses-dev", "zlib1g-dev", "libzstd-dev", "liblzma-dev",
    "pkgconf",         "xz-utils",       NULL,
};

/* Users wait for this, so gdb's C++ is not optimised, and the headers that most of its files include are
 * compiled once. `count` reports how many of about 500 files have been compiled. */
static const char script[] =
    "prefix=$1 jobs=$2\n"
    "rm -rf /tmp/gdb && mkdir -p /tmp/gdb/build && cd /tmp/gdb/build\n"
    "tar -xf /usr/src/gdb.tar.* -C .. --strip-components=1\n"
    "build() {\n"
    "    ../configure --prefix=\"$prefix\" --with-amd-dbgapi --enable-targets=amdgcn-amd-amdhsa \\\n"
    "        --enable-binary-file-formats=elf --with-system-readline --with-system-zlib --with-expat \\\n"
    "        --with-separate-debug-dir=/usr/lib/debug --without-python --without-guile \\\n"
    "        --without-debuginfod --disable-source-highlight --disable-nls --disable-sim \\\n"
    "        --disable-gdbserver --disable-gdb-compile --disable-libctf --disable-unit-tests \\\n"
    "        --disable-werror --disable-build-warnings --disable-gdb-build-warnings \\\n"
    "        --disable-dependency-tracking CFLAGS=-O1 CXXFLAGS=-O0\n"
    "    make -j\"$jobs\" configure-gdb MAKEINFO=true\n"
    "    printf '#include \"%s.h\"\\n' defs arch-utils cli/cli-cmds cli/cli-style gdbcore gdbthread \\\n"
    "        inferior language objfiles regcache target value >gdb/common.h\n"
    "    make -C gdb common.h.gch GDB_INCLUDED_HEADER= --eval \\\n"
    "        'common.h.gch: ; $(COMPILE.pre) $(INTERNAL_CFLAGS) $(CXXFLAGS) -x c++-header -c common.h'\n"
    "    make -j\"$jobs\" all-gdb MAKEINFO=true GDB_INCLUDED_HEADER='-include common.h'\n"
    "    make -C gdb/data-directory install\n"
    "    install -D -s gdb/gdb \"$prefix/bin/gdb\"\n"
    "}\n"
    "count() {\n"
    "    files=0\n"
    "    while IFS= read -r line; do\n"
    "        printf '%s\\n' \"$line\"\n"
    "        case $line in '  CC '* | '  CXX '*)\n"
    "            files=$((files + 1))\n"
    "            echo \"building::$((files < 500 ? files / 5 : 99))\" >&3\n"
    "        esac\n"
    "    done\n"
    "}\n"
    "build 2>&1 | count\n"
    "\"$prefix/bin/gdb\" --version\n"
    "rm -rf /tmp/gdb\n";

char *mg_sdk_find_gdb(const char *root)
{
    for (char *const *path = MG_WORDS("/opt/rocm/bin/rocgdb", "/usr/bin/rocgdb", MG_SDK_GDB); *path; path++) {
        MG_AUTO_FREE char *file = mg_text_format("%s%s", root, *path);
        if (mg_path_exists(file))
            return mg_text_format("%s", *path);
    }
    return NULL;
}

bool mg_sdk_build_gdb(const struct mg_sdk_draft *draft)
{
    enum {
        MOST_JOBS = 16 /* Each takes up to half a gigabyte. */
    };
    MG_AUTO_FREE char *jobs = mg_text_format("%u", (unsigned)mg_min(mg_cores_count(), MOST_JOBS));
    return mg_sdk_run(draft, "building gdb with AMD GPU support, which takes about 17 minutes of one core",
                      MG_WORDS("sh", "-ec", script, "sh", MG_SDK_GDB_PREFIX, jobs));
}
