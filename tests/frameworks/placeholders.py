"""Lets a virtual environment's wheels load although they link to profilers that Debian does not package.

Usage: python placeholders.py SONAME[:PREFIX]...

Each library becomes a placeholder that Python loads as it starts. It has the functions with that prefix which
the wheels import, and each of them does nothing but say so and return 1, which is an error.
"""

import subprocess
import sys
import sysconfig
from pathlib import Path

PACKAGES = Path(sysconfig.get_path("platlib"))
DIRECTORY = Path(sys.prefix) / "placeholders"
FUNCTION = 'int {0}(void) {{ warnx("{0} fails: {1} is only a placeholder"); return 1; }}\n'


def imported_symbols():
    """The version of each symbol that a wheel's library imports, or ''."""
    command = ["nm", "--dynamic", "--undefined-only", "--just-symbols", *PACKAGES.rglob("*.so")]
    return dict(word.partition("@")[::2] for word in subprocess.check_output(command, text=True).split())


def build(soname, symbols):
    path = DIRECTORY / soname
    command = ["gcc", "-shared", "-fPIC", "-xc", "-", f"-Wl,-soname,{soname}", "-o", path]
    if versioned := {name: version for name, version in symbols.items() if version}:
        script = path.with_suffix(".map")
        for version in set(versioned.values()):
            names = "".join(f"{name};" for name in versioned if versioned[name] == version)
            with script.open("a") as file:
                print(version, "{", names, "};", file=file)
        command.append(f"-Wl,--version-script={script}")
    source = "#include <err.h>\n" + "".join(FUNCTION.format(name, soname) for name in symbols)
    subprocess.run(command, input=source, text=True, check=True)
    return path


def main():
    DIRECTORY.mkdir()
    imported = imported_symbols()
    with (PACKAGES / "placeholders.pth").open("w") as start_up:
        for soname, _, prefix in (word.partition(":") for word in sys.argv[1:]):
            symbols = {name: imported[name] for name in imported if prefix and name.startswith(prefix)}
            print(f"import ctypes; ctypes.CDLL({str(build(soname, symbols))!r})", file=start_up)


if __name__ == "__main__":
    main()
