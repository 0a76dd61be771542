"""A Debian made of a few of the host's programs, so that a test can install an SDK in a moment."""

import json
import os
import re
import shutil

from harness import execute, morgana
from runs import write_script

# It takes its options as version 0.8 does. If the file `signer` exists, sid needs the key that is in it. Each
# other suite has a keyring with "key from SUITE".
MMDEBSTRAP = """
for word; do
    case $word in
    --skip=*,*) exit 25 ;;
    --keyring=*) keys=${{word#*=}} ;;
    /*) root=$word suite=$before ;;
    *://*) mirror=$word ;;
    esac
    before=$word
done
if [ "$suite" != sid ]; then
    mkdir -p "$root/usr/share/keyrings"
    echo "key from $suite" >"$root/usr/share/keyrings/debian-archive-keyring.gpg"
    exit
fi
if [ -e "{here}/signer" ] && ! grep -rqFf "{here}/signer" "$keys"; then echo "W: NO_PUBKEY 0123"; exit 25; fi
echo started >>"{here}/bootstraps"
cp -a "{template}/." "$root"
echo "deb ${{mirror:-file:///default}} sid main" >"$root/etc/apt/sources.list"
while [ -e "{here}/hold" ]; do sleep 0.01; done
"""


def make_root(root, *tools):
    """Tools are names, which go into /usr/bin, or paths."""
    directories = "usr/bin usr/lib usr/lib64 etc/apt var/lib/dpkg var/lib/apt/lists var/cache/apt/archives"
    for directory in directories.split():
        (root / directory).mkdir(parents=True)
    for name in ("bin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    sources = {
        tool if "/" in tool else f"/usr/bin/{tool}": shutil.which(tool, path="/usr/bin:/bin")
        for tool in tools
    }
    libraries = re.findall(r"(/\S+) \(0x", execute("ldd", *sources.values()).stdout)
    for path, source in (sources | {library: library for library in libraries}).items():
        copy = root / path.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, copy)
    (root / "var/lib/dpkg/status").touch()
    return root


def prepare_sdk(template, here, monkeypatch):
    """The directory of an SDK yet to come. While the file `hold` exists, a first installation waits."""
    write_script(here / "tools" / "mmdebstrap", MMDEBSTRAP.format(template=template, here=here))
    monkeypatch.setenv("PATH", f"{here / 'tools'}:{os.environ['PATH']}")
    monkeypatch.setenv("XDG_CACHE_HOME", str(here / "my cache"))
    monkeypatch.delenv("MORGANA_SDK", raising=False)
    return here / "my cache" / "morgana" / "sdk"


def status(expected=0):
    return json.loads(morgana("sdk", "status", "--json", status=expected).stdout)
