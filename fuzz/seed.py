"""Writes the seeds: the test data's replies, and short runs of events in each protocol."""
import json
import re
from pathlib import Path

root = Path(__file__).parent
data = root.parent / "tests/data"


def write(folder, seeds):
    (root / "corpus" / folder).mkdir(parents=True, exist_ok=True)
    for index, seed in enumerate(seeds):
        (root / "corpus" / folder / str(index)).write_bytes(bytes([index % 256]) + seed.encode())


def runs_of_events():
    for path in sorted((data / "bodies").iterdir()):
        events = re.findall(r"(?:.+\n)+\n" if path.suffix == ".sse" else r".+\n", path.read_text(encoding="utf-8"))
        for start in range(0, len(events), 3):
            yield "".join(events[start:start + 4])


def replies():
    for name in "replies.jsonl", "reports.jsonl":
        with open(data / name, encoding="utf-8") as lines:
            yield from (json.loads(line)["input"] for line in lines)


write("replies", replies())

write("bodies", [*runs_of_events(), *(root / "bodies.txt").read_text(encoding="utf-8").split("----\n")])

# The first character of a line picks the event's name: 0 a start, 1 a delta, 3 the stop, 4 the usage.
write("payloads", [
    '1{"delta":{"text":"a"},"p":"x"}\n1{"delta":{"text":"b"},"p":"yz"}\n3{"stopReason":"end_turn"}\n4{"usage":{"inputTokens":1}}',
    '0{"contentBlockIndex":1,"start":{"toolUse":{"name":"f"}}}\n1{"contentBlockIndex":1,"delta":{"toolUse":{"input":"{"}}}',
    '1{"delta":{"reasoningContent":{"text":"a","signature":"s","redactedContent":"r"}}}\n\x00\x05\x01a\x07\x00\x00{}',
])
