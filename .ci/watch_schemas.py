"""Checks that watching raises no false alarm on any valid instance of the schemas suite.

usage: watch_schemas.py BINARY SCHEMAS.jsonl
"""
import json
import subprocess
import sys
import tempfile

binary, suite = sys.argv[1:]
checked, alarms = 0, []
with open(suite, encoding="utf-8") as lines:
    cases = [case for case in map(json.loads, lines) if case["valid"]]
for case in cases:
    with tempfile.NamedTemporaryFile("w") as schema:
        json.dump(case["schema"], schema)
        schema.flush()
        command = [binary, "parse", "--from", "text", "--chunk", "1", "--output", "report", "--schema", schema.name]
        for flags in [], ["--strict"]:
            run = subprocess.run(command + flags, input=json.dumps(case["data"]).encode(), capture_output=True)
            checked += 1
            if json.loads(run.stdout)["fault_at"] is not None:
                alarms.append((case["id"], flags, run.stdout))
print(f"{checked} readings of valid instances, {len(alarms)} alarms", *alarms, sep="\n")
sys.exit(bool(alarms) or checked == 0)
