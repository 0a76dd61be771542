"""Profiles and suites as people save them, and as they break them."""

import json
from pathlib import Path

import pytest
from harness import morgana

pytestmark = pytest.mark.usefixtures("runs")

PROFILE = """{
"version": 1,
"base": "mi300x",
"name": "café",
"vram": "16G",
"gpus_per_node": 4
}"""
SUITE = """{
"version": 1,
"profile": "mi300x",
"name": "café",
"vram": "16G",
"gpus_per_node": 4,
"tests": [{"name": "a",
"command": "ls /dev/dri | grep -c renderD; cat /sys/class/drm/*/device/mem_info_vram_total"}]
}"""
FILE = Path("my file.json")
READERS = [(("profile", "show"), PROFILE), (("suite",), SUITE)]

FORMS = {
    "byte order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "capitals": lambda text: text.replace("mi300x", "MI300X"),
    "GiB": lambda text: text.replace("16G", "16 GiB"),
    "numbers with a point": lambda text: text.replace(": 1", ": 1.0").replace(": 4", ": 4.0"),
    "numbers in quotes": lambda text: text.replace(": 1", ': "1"').replace(": 4", ': " 4"'),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_that_means_the_same(form):
    FILE.write_bytes(FORMS[form](PROFILE).encode())
    shown = json.loads(morgana("profile", "show", FILE).stdout)
    assert [shown[key] for key in ("name", "target", "vram", "gpus_per_node")] == [
        "café",
        "gfx942",
        "16GiB",
        4,
    ]
    FILE.write_bytes(FORMS[form](SUITE).encode())
    morgana("suite", FILE)
    assert {"4", str(16 << 30)} <= set(Path("test-local.out").read_text().splitlines())


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"vram"', '// more\n"vram"', ":5: JSON has no comments"),
        ('"16G"', "'16G'", ":5: JSON puts text in double quotes"),
        ('"16G"', "\u201c16G\u201d", ":5: JSON puts text in plain double quotes"),
        ('"vram": ', '"vram":\u00a0', ":5: here is a no-break space"),
        ('"16G"', '["16G", ]', ":5: JSON allows no comma"),
        ("café", "C:\\work", ":4: a backslash"),
        ('{\n"version', '```json\n{\n"version', ":1: this is Markdown"),
        ("\n}", "", ": the file ends before its brackets"),
        (": 4", ": 4.5", ':6: "gpus_per_node" must be a whole number'),
        (": 4", ': "-4"', ':6: "gpus_per_node" must be a whole number'),
        ('"vram"', '"name"', ":5: duplicate"),
    ],
)
def test_a_broken_file_gets_its_line_and_cause(old, new, message):
    for verb, text in READERS:
        FILE.write_text(text.replace(old, new), encoding="utf-8")
        stderr = morgana(*verb, FILE, status=2).stderr
        assert stderr.startswith(f"morgana: {FILE}:")
        assert message in stderr


def test_files_that_are_not_the_text():
    for verb, text in READERS:
        for content, message in [
            (text.encode("utf-16"), " is not UTF-8"),
            (text.encode("cp1252"), ":4: this is not UTF-8"),
            (b"", ":1: the file is empty"),
        ]:
            FILE.write_bytes(content)
            assert f"{FILE}{message}" in morgana(*verb, FILE, status=2).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"ranks": 2', '"ranks": 0', '8: test 2: "ranks"'),
        ('"ranks": 2', '"rank": 2', '8: test 2: unknown field "rank"'),
        ('"timeout": 5', '"timeout": "5m"', '2: "timeout"'),
        ('{"A": "1"}', '{"A": []}', "3: the variable A"),
        ('"name": "b",', "", "7: test 2: a test is an object"),
        ('"name": "b"', '"name": "a"', '7: test 2: the name "a" is used twice'),
        ('"sdk": false}]', '"sdk": false, "profile": "h100"}]', "9: test 2: unknown profile"),
    ],
)
def test_the_line_is_that_of_the_step_at_fault(old, new, message):
    text = r"""{"version": 1,
        "timeout": 5,
        "env": {"A": "1"},
        "tests": [
          {"name": "a", "command": ["echo", "\"ranks\": [{\\"], "ranks": 1, "sdk": false, "env": {"B": "2"}},

          {"name": "b", "command": "true",
           "ranks": 2,
           "sdk": false}]}"""
    FILE.write_text(text.replace(old, new))
    assert f"{FILE}:{message}" in morgana("suite", FILE, status=2).stderr
