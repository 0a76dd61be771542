"""The page of `morgana report`, in Chromium. Each test leaves a screenshot in build/conformance/report."""

from pathlib import Path

import pytest
from browser import Browser
from harness import BUILD, morgana, on_gpu, program
from traces import MARKUP

pytestmark = [pytest.mark.conformance, pytest.mark.usefixtures("runs")]

SCREENSHOTS = BUILD / "conformance" / "report"


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    started = Browser(tmp_path_factory.mktemp("chromium"))
    yield started
    started.close()


@pytest.fixture
def browser(chromium, request):
    yield chromium
    SCREENSHOTS.mkdir(parents=True, exist_ok=True)
    chromium.screenshot(SCREENSHOTS / f"{request.node.name}.png")
    assert chromium.problems == []
    assert [Path(address).name for address in chromium.requests if address != "data:,"] == ["report.html"]
    assert chromium.evaluate("document.documentElement.scrollWidth <= innerWidth")


def page_of(*command, flags=(), **options):
    on_gpu(*command, flags=("--record", ".", "--run-id", "x", *flags), **options)
    morgana("report", "x")
    return "x/report.html"


def place_of(browser, condition):
    """Where the first slice that meets a condition is, in the timeline's canvas and in the window."""
    return browser.evaluate(f"""{{
        plot.canvas.scrollIntoView({{block: "center"}});
        const slice = [...slicesById.values()].find(slice => {condition});
        const box = plot.canvas.getBoundingClientRect();
        const [x, y] = [timeToX((slice.start + slice.end) / 2), rowToY(slice.row) + 3];
        [[x, y], [box.x + x, box.y + y]];
    }}""")


def colour_at(browser, x, y):
    pixel = browser.evaluate(f"[...plot.canvas.getContext('2d').getImageData({x}, {y}, 1, 1).data]")
    return "#" + bytes(pixel[:3]).hex()


def test_a_faults_registers_stand_beside_its_code(browser):
    browser.open(page_of(program("debugged"), "gather", status=134))
    code, state = browser.texts(".wave pre")
    assert "=> entry" in code
    assert "v20[0:7]     000006a8" in state
    assert "lds 0x00000  00abc000" in state
    tops = browser.evaluate("[...document.querySelectorAll('.wave pre')].map(part => part.offsetTop)")
    assert tops[0] == tops[1]


def test_training_on_two_nodes(browser):
    flags = ["--num-nodes", 2, "--nproc-per-node", 2, "--env", "DDP_STEPS=5"]
    browser.open(page_of(BUILD / "examples/ddp_mlp", flags=flags))
    assert browser.texts(".badge") == ["passed"]
    assert "Times are the emulator's" in browser.texts(".notice")[0]
    assert browser.texts(".node h3") == ["Node 0", "Node 1"]
    assert browser.texts(".gpu .last") == [f"rank {rank}" for rank in range(4)]
    assert any("ncclAllReduce(" in name for name in browser.texts("#collectives code"))
    assert "vector ALU" in browser.evaluate("document.querySelector('.mix').ariaLabel")
    assert sum(", GPU" in title for title in browser.texts("#memory h3")) == 4

    browser.press("Kernel")
    names = browser.texts("#kernels code")
    assert len(names) > 3
    assert names == sorted(names)

    reduction = "slice.kind === 'collective' && slice.text.startsWith('ncclAllReduce')"
    browser.click_at(*place_of(browser, reduction)[1])
    assert "skew" in browser.texts(".selection dt")
    browser.click_at(*place_of(browser, "slice.kind === 'process'")[1])
    browser.evaluate(f"zoomTo([[...slicesById.values()].find(slice => {reduction})])")
    in_canvas, in_window = place_of(browser, reduction)
    assert colour_at(browser, *in_canvas) == "#8753c7"
    browser.click_at(*in_window)
    assert browser.evaluate("[...view.related].filter(slice => slice.kind === 'kernel').length") == 4

    before = browser.evaluate("view.end - view.start")
    browser.press("Zoom out")
    assert browser.evaluate("view.end - view.start") == pytest.approx(2 * before)


def test_a_fault_in_the_dark(browser):
    browser.open(page_of(program("traced"), "fault", status=134), scheme="dark")
    assert browser.texts(".badge") == ["failed"]
    assert browser.texts(".chip") == ["rank 0: killed by SIGABRT"]
    assert browser.texts("#kernels .bad") == ["1 unfinished"]
    assert browser.texts(".finding h3") == ["memory-fault"]
    browser.press("Show on the timeline")
    assert browser.texts(".selection pre") == browser.texts(".finding pre")


def test_text_stays_text_on_a_narrow_screen(browser):
    browser.open(page_of("sh", "-c", '"$0" markup; echo "$1"', program("traced"), MARKUP), width=420)
    browser.click_at(*place_of(browser, "slice.text.includes('img')")[1])
    assert MARKUP in browser.texts("#kernels code")
    assert MARKUP in browser.texts("#outcome code")[0]
    assert browser.texts("#output pre")[0].strip() == MARKUP
    assert browser.texts(".selection code") == [MARKUP]
    assert browser.texts("img") == []
    assert browser.evaluate("document.title") == "x: passed · morgana"


def test_a_long_run_is_thinned_but_counted_whole(browser):
    browser.open(page_of(program("traced"), "launches", 100_000, timeout=600))
    assert "100,000" in browser.texts("#kernels td")
    assert "drawn as one" in browser.texts("#timeline .notice")[0]
    queued = "drawing.tracks.filter(track => track.gpu === 0).flatMap(track => track.slices)"
    assert browser.evaluate(f"{queued}.length") <= 60_000
    assert browser.evaluate(f"sum({queued}, slice => slice[4].events ?? 1)") == 100_001


def test_a_run_without_a_gpu(browser):
    browser.open(page_of("true"))
    assert browser.texts("#timeline p") == ["No process opened a GPU."]
    assert browser.texts(".gpu .last") == ["idle"]


def test_counters_with_their_roofline_source_and_advice(browser):
    browser.open(page_of(program("counted"), "patterns", flags=("--counters", "c.json")))
    assert browser.evaluate("document.querySelector('canvas.roofline').clientHeight") > 0
    browser.press("void transpose<0>(float const*, float*)")
    source, assembly = browser.texts("#counters tr.advised .code")
    assert "tile[x][y]" in source
    assert assembly.startswith("ds_read_b32")
    assert any("32-way bank conflict" in text for text in browser.texts("#counters td .faint"))
    assert "32-way bank conflict" in browser.texts("#counters p.notice")[0]


def test_a_name_among_the_counters_stays_text(browser):
    browser.open(page_of(program("traced"), "markup", flags=("--counters", "c.json")))
    assert MARKUP in browser.texts("#counters code")
