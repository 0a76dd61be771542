"""--check memory, race and wait: each mistake is named at its line, and its twin is not."""

import pytest
from findings import line_of, make, recorded
from harness import morgana, program

# For each mistake: its check, its kind, the kernel, and a piece of each line that the report must name.
MISTAKES = {
    "overrun": ("memory", "out-of-bounds", "scale(", "common.h", ["values[i] *= 2"]),
    "one_byte_too_few": ("memory", "out-of-bounds", "terminate(", "memory.h", ["text[length]", "13 + fixed"]),
    "use_after_free": ("memory", "use-after-free", "fill(", "memory.h", ["hipMalloc(&old", "hipFree(old)"]),
    "sum_never_cleared": ("memory", "unwritten-memory", "accumulate(", "memory.h", ["+= term"]),
    "copy_of_unwritten": ("memory", "unwritten-memory", "copy_some(", "memory.h", ["< count ? value"]),
    "bins_never_cleared": ("memory", "unwritten-lds", "histogram(", "memory.h", ["atomicAdd(&bins"]),
    "tile_partly_written": ("memory", "unwritten-lds", "reverse_written(", "memory.h", ["3 * tile["]),
    "too_little_lds": (
        "memory",
        "lds-out-of-bounds",
        "swap_neighbours(",
        "memory.h",
        ["staging[threadIdx.x] ="],
    ),
    "local_array_overrun": ("memory", "scratch-out-of-bounds", "index_local", "memory.h", ["= local[index]"]),
    "leak": ("memory", "leak", "", "memory.h", ["hipMalloc(&workspace"]),
    "pool_overrun": ("memory", "out-of-bounds", "count_up(", "allocators.h", ["hipMallocAsync(&first"]),
    "pool_block_never_cleared": (
        "memory",
        "unwritten-memory",
        "halve(",
        "allocators.h",
        ["hipMallocAsync(&block"],
    ),
    "pool_use_after_free": (
        "memory",
        "use-after-free",
        "count_down(",
        "allocators.h",
        ["hipFreeAsync(scratch"],
    ),
    "freed_on_another_stream": (
        "memory",
        "unordered-free",
        "write_squares(",
        "allocators.h",
        ["x * threadIdx.x", "hipFreeAsync(lent"],
    ),
    "graph_allocation_overrun": ("memory", "out-of-bounds", "write_ones(", "allocators.h", ["(&temporary"]),
    "mapped_memory_never_cleared": (
        "memory",
        "unwritten-memory",
        "add_one(",
        "allocators.h",
        ["hipMemAddressReserve"],
    ),
    "copy_too_long": ("memory", "out-of-bounds", "hipMemcpy writes", "allocators.h", ["(void)hipMemcpy"]),
    "fill_after_free": (
        "memory",
        "use-after-free",
        "hipMemsetAsync writes",
        "allocators.h",
        ["hipMemsetAsync(counters", "hipFreeAsync(counters"],
    ),
    "missing_barrier": ("race", "lds-race", "reverse<false>", "races.h", ["tile[threadIdx.x] =", "= tile["]),
    "tile_reused_too_soon": (
        "race",
        "lds-race",
        "rotate<false>",
        "races.h",
        ["ring[threadIdx.x] =", "= ring["],
    ),
    "all_write_one_word": ("race", "lds-race", "elect(", "races.h", ["winner ="]),
    "sum_without_atomics": ("race", "workgroup-race", "count_workgroups<false>", "races.h", ["*total += 1"]),
    "last_workgroup_sums": (
        "race",
        "workgroup-race",
        "sum_in_one",
        "races.h",
        ["parts[1 + block", "sum += parts"],
    ),
    "streams_without_event": ("race", "stream-race", "scale(", "common.h", ["values[i] *= 2", "x] = value"]),
    "waves_without_barrier": (
        "race",
        "wave-race",
        "mirror<false>",
        "fences.h",
        ["staged[threadIdx", "= staged["],
    ),
    "flag_without_release": (
        "race",
        "missing-release",
        "pass_on<0, 2>",
        "fences.h",
        ["message[threadIdx.x] =", "= message["],
    ),
    "flag_without_acquire": (
        "race",
        "missing-acquire",
        "pass_on<3, 0>",
        "fences.h",
        ["message[threadIdx.x] =", "= message["],
    ),
    "plain_poll": ("race", "stale-flag", "wait_for_first<false>", "fences.h", ["(flag, 2,", ": *flag"]),
    "barrier_in_a_branch": ("race", "divergent-barrier", "shift_some<false>", "races.h", []),
    "wait_count_too_high": ("wait", "missing-wait", "add_pair<1>", "waits.h", ["%0, %0, %1", "offset:4"]),
    "lds_read_not_awaited": (
        "wait",
        "missing-wait",
        "pass_through_lds<1>",
        "waits.h",
        ["v_mul_f32", '"v"(0)'],
    ),
    "scalar_loads_taken_in_order": ("wait", "missing-wait", "load_scalars<1>", "waits.h", ["v_mov_b32"]),
}
CHECKS = ("memory", "race", "wait")
WITHOUT_LINES = {"MORGANA_SYMBOLIZER": ""}


def names_for(check):
    return [name for name, mistake in MISTAKES.items() if mistake[0] == check]


def matches(outcome, name):
    _, kind, kernel, _, _ = MISTAKES[name]
    return [finding for finding in outcome.findings if finding["kind"] == kind and kernel in finding["text"]]


@pytest.mark.parametrize("check", CHECKS)
def test_each_mistake_is_named_at_its_lines(check, tmp_path):
    outcome = make(tmp_path, *names_for(check), flags=("--check", check), status=1)
    assert outcome.stdout.count(" ended\n") == len(names_for(check))
    for name in names_for(check):
        file, pieces = MISTAKES[name][3:]
        finding = matches(outcome, name)[0]
        assert {line_of(file, piece) for piece in pieces} <= {site["source"] for site in finding["sites"]}, (
            name
        )
        assert (finding["check"], finding["ranks"]) == (check, [0])
        assert f"morgana: {finding['text']}\n" in outcome.stderr
    expected = [finding for name in names_for(check) for finding in matches(outcome, name)]
    assert all(finding in expected for finding in outcome.findings)
    assert outcome.summary["findings"] == len(outcome.findings)


@pytest.mark.parametrize("profile", ["mi210", "strix-halo", "r9700"])
def test_the_mistakes_are_found_on_other_gpus(profile, tmp_path):
    outcome = make(
        tmp_path, *MISTAKES, flags=("--check", "all", "--profile", profile), env=WITHOUT_LINES, status=1
    )
    assert [name for name in MISTAKES if not matches(outcome, name)] == []


@pytest.mark.parametrize("profile", ["mi350x", "mi210", "strix-halo", "r9700"])
@pytest.mark.parametrize("flags", [(), ("--threads", 3, "--schedule-seed", 5)], ids=["in order", "shuffled"])
def test_the_twins_have_no_findings(profile, flags, tmp_path):
    names = [*MISTAKES, "far_overrun", "grid_too_large", "lds_flag_never_set"]
    outcome = make(tmp_path, *names, fixed=True, flags=("--check", "all", "--profile", profile, *flags))
    assert outcome.findings == []
    assert "the sum is 2080\n" in outcome.stdout


def test_without_a_check_nothing_is_found(tmp_path):
    assert make(tmp_path, "overrun", "leak", "missing_barrier", "wait_count_too_high").findings == []


def test_bounds_are_exact_to_the_byte_and_the_lane(tmp_path):
    flags = ("--check", "memory")
    outcome = make(
        tmp_path, "one_byte_too_few", "sum_never_cleared", flags=flags, env=WITHOUT_LINES, status=1
    )
    assert outcome.only("out-of-bounds")["note"].startswith("0 bytes past the end of a 13-byte allocation")
    unwritten = outcome.only("unwritten-memory")
    assert unwritten["note"].startswith("1020 bytes into a 1024-byte allocation")
    assert (unwritten["sites"][0]["wave"], unwritten["sites"][0]["lane"]) == (3, 63)


def test_addresses_are_hexadecimal_and_what_is_unknown_is_null(tmp_path):
    tool = tmp_path / "addr2line"
    answer = r'printf "%s\n??\n/a.h:0\nat %s\n/b.h:7\n%s\n??\n??:0\n" "$address" "$address" "$end"'
    tool.write_text(f"#!/bin/sh\nwhile read address && read end; do {answer}; done\n")
    tool.chmod(0o755)
    outcome = make(
        tmp_path, "overrun", flags=("--check", "memory"), env={"MORGANA_SYMBOLIZER": tool}, status=1
    )
    site = outcome.findings[0]["sites"][0]
    assert site["frames"] == [
        {"function": None, "file": "/a.h", "line": None},
        {"function": f"at {site['image_address']}", "file": "/b.h", "line": 7},
    ]
    assert site["source"] == "b.h:7"


def test_repeats_are_folded_across_waves_launches_and_ranks(tmp_path):
    flags = ("--check", "memory", "--nproc-per-node", 2)
    outcome = make(tmp_path, "use_after_free", "use_after_free", flags=flags, status=1)
    (finding,) = outcome.findings
    waves, launches, ranks = 4, 2, 2
    assert (finding["count"], finding["ranks"]) == (waves * launches * ranks, [0, 1])
    assert outcome.stderr.count("after it was freed") == 1
    assert ", 16 times, on ranks 0-1\n" in outcome.stderr
    assert f"    {finding['text'].splitlines()[0]}\n" in (tmp_path / "run0" / "summary.md").read_text()


def test_a_fault_is_reported_after_too_many_findings(tmp_path):
    command = ("sh", "-c", '"$0" && exec "$0" fault', program("many_findings"))
    outcome = recorded(tmp_path, *command, flags=("--check", "memory"), status=134)
    assert outcome.kinds() == 1000 * ["out-of-bounds"] + ["memory-fault"]
    assert outcome.only("memory-fault")["text"] in outcome.stderr
    assert outcome.stderr.count(", out of bounds\n") == 2 * 5
    assert "the checks found more than these 1000" in outcome.stderr


@pytest.mark.parametrize(("chosen", "fixed", "status"), [(42, False, 42), (0, False, 0), (42, True, 0)])
def test_the_exit_status_after_a_finding_can_be_chosen(chosen, fixed, status, tmp_path):
    flags = ("--check", "memory", "--error-exitcode", chosen)
    outcome = make(tmp_path, "overrun", fixed=fixed, flags=flags, env=WITHOUT_LINES, status=status)
    assert outcome.summary["outcome"] == ("failed" if status else "passed")


def test_a_check_can_be_asked_for_in_the_environment(tmp_path):
    outcome = make(tmp_path, "leak", flags=("--in-process",), env={"MORGANA_CHECK": "memory"}, status=1)
    assert outcome.kinds() == ["leak"]


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--check", "memory,speed"), "unknown check 'speed'"),
        (("--check", "memory,"), "unknown check ''"),
        (("--check", ""), "--check needs a value"),
        (("--error-exitcode", "256"), "255"),
        (("--hang-timeout", "0"), "--hang-timeout"),
        (("--schedule-seed", "-1"), "--schedule-seed takes a number"),
        (("--inject", "explode,launch=1"), "unknown action 'explode'"),
        (("--inject", "kill"), "kill needs launch=N or collective=N"),
        (("--inject", "fail,launch=1"), "fail needs allocation=N"),
        (("--inject", "kill,launch=0"), "launch= takes a number from 1 up"),
        (("--inject", "kill,launch=1,collective=2"), "only one of"),
        (("--inject", "kill,launch=1,seconds=2"), "seconds= is only for stall"),
        (("--inject", "kill,launch=1,colour=red"), "unknown field 'colour'"),
    ],
)
def test_a_bad_option_is_explained(flags, complaint):
    assert complaint in morgana("run", *flags, "--", "true", status=2).stderr


@pytest.mark.parametrize(
    ("scenario", "flags", "status", "owner"),
    [
        ("overrun_of_an_allocation", ("--check", "memory"), 1, "16-byte allocation"),
        ("overrun_of_a_buffer", (), 134, "4194304-byte buffer"),
    ],
)
def test_an_overrun_is_not_blamed_on_older_memory_at_that_address(scenario, flags, status, owner, tmp_path):
    (finding,) = recorded(tmp_path, program("allocations"), scenario, flags=flags, status=status).findings
    assert finding["note"].startswith(f"0 bytes past the end of a {owner}")


def test_the_largest_allocation_is_the_same_under_a_check(tmp_path):
    plain, checked = (
        recorded(tmp_path, program("allocations"), "largest", flags=("--vram", "128M", *flags)).stdout
        for flags in ((), ("--check", "memory"))
    )
    assert plain == checked and int(plain.split()[0]) > 64 << 20
