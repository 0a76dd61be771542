"""Reads the traces of `--trace` and the pages of `morgana report`."""

import json
from html.parser import HTMLParser
from pathlib import Path

from harness import WITHOUT_CORE, on_gpu

# The name of a kernel in programs/traced.hip.
MARKUP = "=1+2,</script><img src=x onerror=document.title=1><!--&amp;|*x*"


class Trace:
    """Each slice also gets its `process` and `track` by name, and its `start` and `end` in nanoseconds."""

    def __init__(self, path):
        document = json.loads(Path(path).read_text())
        self.metadata = document["metadata"]
        self.events = document["traceEvents"]
        self.processes = {e["pid"]: e["args"]["name"] for e in self.events if e["name"] == "process_name"}
        tracks = {e["tid"]: e["args"]["name"] for e in self.events if e["name"] == "thread_name"}
        self.slices = [event for event in self.events if event["ph"] in "Xi"]
        ends = {}
        for event in self.slices:
            start = round(1000 * event["ts"])
            assert start >= ends.get(event["tid"], 0), f"{event} overlaps the slice before it"
            ends[event["tid"]] = start + round(1000 * event.get("dur", 0))
            event |= {"process": self.processes[event["pid"]], "track": tracks[event["tid"]]}
            event |= {"start": start, "end": ends[event["tid"]]}

    def of(self, category, name=""):
        return [event for event in self.slices if event["cat"] == category and name in event["name"]]

    def arrows(self, name):
        """Pairs of slices."""
        ends = {}
        for event in self.events:
            if event["ph"] in "sf" and event["name"] == name:
                time = round(1000 * event["ts"])
                [around] = (
                    s for s in self.slices if s["tid"] == event["tid"] and s["start"] < time < s["end"]
                )
                ends.setdefault(event["id"], []).append(around)
        return list(ends.values())

    def memory(self, process, name):
        counters = (event for event in self.events if event["ph"] == "C" and event["name"] == name)
        return [event["args"]["bytes"] for event in counters if self.processes[event["pid"]] == process]


def traced(*command, flags=(), **options):
    """Runs a command in the SDK, with its trace in the working directory."""
    on_gpu(*WITHOUT_CORE, *command, flags=("--trace", "a trace.json", *flags), **options)
    assert not list(Path().glob("a trace.json?*"))
    return Trace("a trace.json")


class Page(HTMLParser):
    """A page as it is before its scripts run: its `tags`, and the `run` that it holds."""

    def __init__(self, path):
        super().__init__()
        self.tags = []
        self.data = ""
        self.feed(Path(path).read_text())
        self.run = json.loads(self.data)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.tags and self.tags[-1][1].get("id") == "run":
            self.data += data
