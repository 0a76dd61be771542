"""What users have stored with a release still opens whole.

Each folder of `stored/` is named after the release that wrote its profile and its record, and ran its suite.
`report.json` and `slices.json` are what that release made of the record. None of them may be changed.
"""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import morgana
from traces import Page, Trace

RELEASES = sorted((Path(__file__).parent / "stored").iterdir())
pytestmark = [
    pytest.mark.usefixtures("runs"),
    pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name),
]


def read(path):
    return json.loads(path.read_text())


def test_a_profile_keeps_every_field(release):
    stored = read(release / "lab.json")
    shown = json.loads(morgana("profile", "show", release / "lab.json").stdout)
    assert {field: shown[field] for field in stored} == stored


def test_a_suite_runs_as_it_did(release):
    morgana("suite", release / "suite.json")
    lines = Counter(re.findall(r"^\[\d\] (.*)", Path("test-local.out").read_text(), re.MULTILINE))
    assert lines == {"kept 2 4": 2, f"own 3 {1 << 30}": 3}


def test_a_record_gives_the_same_report(release):
    arguments = (release / "record", "-o", "page.html", "--trace", "trace.json", "--json")
    report, stored = json.loads(morgana("report", *arguments).stdout), read(release / "report.json")
    assert {field: report[field] for field in stored} == stored
    assert Counter(event["cat"] for event in Trace("trace.json").slices) == read(release / "slices.json")
    page = json.dumps(Page("page.html").run)
    texts = [finding["text"] for finding in read(release / "record" / "findings.json")["findings"]]
    assert [json.dumps(text) in page for text in [*texts, "doubled\ncounts_differ ended\n"]] == [True] * 3
