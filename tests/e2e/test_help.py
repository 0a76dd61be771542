"""Help, man pages and the manual, for every verb that the program lists."""

import re
import shlex
from functools import cache

from harness import BUILD, ROOT, execute, morgana

PAGES = BUILD / "share" / "man" / "man1"


@cache
def helps(*verb):
    """The help of each verb at or under this one."""
    text = morgana(*verb, "--help").stdout
    if "COMMAND [OPTION...]" not in text:
        return {verb: text}
    names = re.findall(r"^  (\w+) ", text.split("\n\n")[1], re.MULTILINE)
    return {below: its_help for name in names for below, its_help in helps(*verb, name).items()}


def options_in(text):
    return re.findall(r"^  (?:-\w,|   ) (--[\w-]+)", text, re.MULTILINE)


def examples_in(text):
    return [line.strip() for line in text.partition("\nExamples:\n")[2].splitlines()]


def test_version():
    version = re.search(r"project\(morgana VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert morgana("--version").stdout == morgana("-V").stdout == f"morgana {version}\n"


def test_help_is_also_a_verb():
    assert morgana("help").stdout == morgana("--help").stdout
    assert morgana("help", "sdk", "exec").stdout == helps()["sdk", "exec"]
    assert "'fly'" in morgana("help", "fly", status=2).stderr


def test_every_verb_has_examples_whose_options_it_takes():
    assert {("run",), ("demo",), ("sdk", "install"), ("profile", "delete")} <= helps().keys()
    for verb, text in helps().items():
        command = " ".join(("morgana", *verb))
        uses = [line.partition(command)[2] for line in examples_in(text) if command in line]
        assert uses, command
        for use in uses:
            # A mistake in the options is found before the help is printed.
            assert morgana(*verb, "--help", *shlex.split(re.split(r"[|)>]", use)[0])).stdout == text


def test_every_verb_and_option_is_in_the_manual():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    options = {option for text in helps().values() for option in options_in(text)}
    assert len(options) > 25
    assert [option for option in options if not re.search(rf"{option}(?![\w-])", manual)] == []
    table = (ROOT / "docs" / "cli.md").read_text().partition("\n## ")[0]
    assert [verb for verb, *_ in helps() if f"`{verb}`" not in table] == []


def test_man_pages_have_what_the_help_has():
    assert execute("mandoc", "-T", "lint", "-W", "warning", *PAGES.iterdir()).stdout == ""
    for verb, text in helps().items():
        page = PAGES / f"morgana-{'-'.join(verb)}.1"
        shown = re.sub(".\b", "", execute("mandoc", "-T", "ascii", "-O", "width=200", page).stdout)
        assert [part for part in options_in(text) + examples_in(text) if part not in shown] == []
