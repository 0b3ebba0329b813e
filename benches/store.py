"""What a decision and the start of the review page cost in a large run.

    python3 benches/store.py DOCUMENTS.jsonl [--counts 100000 1000000] [--binary PATH]

Documents are receipts, as rows with `text`. The first 40 are extracted with no model and decided on. The rest of the
run is copies of their records under other ids, which are taken in as those of an earlier release would be. A million
need about 8 GB in the temporary folder. Linux only.
"""

import argparse
import hashlib
import http.client
import itertools
import json
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

REAL = 40
ANSWER = {"company": "Pell Dairy", "address": "4 Mill Yard", "date": "2031-03-04", "total": 9.5}


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float


def report(name: str, costs: list[Cost]) -> None:
    wall, cpu, _ = (1000 * statistics.median(column) for column in zip(*costs, strict=True))
    peak = max(cost.megabytes for cost in costs)
    print(f"  {name:<44}{wall:>10.1f} ms{cpu:>10.1f} ms CPU{peak:>7.0f} MB", flush=True)


def run(command: list[str], statuses: tuple[int, ...] = (0,)) -> Cost:
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode in statuses, command
    return Cost(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000)


class Page:
    """The review server, and what it has cost since the last look."""

    def __init__(self, binary: str) -> None:
        self.looked, self.cpu = time.monotonic(), 0.0
        command = [binary, "review", "run.jsonl", "--listen", "127.0.0.1:0"]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
        assert self.process.stderr
        ports = (re.findall(r"listening on \S+:(\d+)", line) for line in self.process.stderr)
        self.connection = http.client.HTTPConnection("127.0.0.1", int(next(filter(None, ports))[0]))

    def ask(self, path: str, body: dict[str, Any] | None = None) -> Any:
        self.connection.request("POST" if body else "GET", f"/review/{path}", json.dumps(body) if body else None)
        response = self.connection.getresponse()
        answer = json.load(response)
        assert response.status == 200, answer
        return answer

    def cost(self) -> Cost:
        process = Path(f"/proc/{self.process.pid}")
        cpu = sum(int(path.read_text().split()[0]) for path in process.glob("task/*/schedstat")) / 1e9
        peak = int(re.findall(r"VmHWM:\s+(\d+)", (process / "status").read_text())[0]) / 1000
        cost = Cost(time.monotonic() - self.looked, cpu - self.cpu, peak)
        self.looked, self.cpu = time.monotonic(), cpu
        return cost


def fill(count: int) -> None:
    records = [json.loads(line) for line in Path("run.jsonl").read_text().splitlines()]
    with open("run.jsonl", "a") as out:
        for number, record in zip(range(REAL, count), itertools.cycle(records)):
            name, digest = f"inbox/{number}.txt", hashlib.sha256(str(number).encode()).hexdigest()
            copy = {**record, "id": name, "source": {"file": name}, "document_hash": digest, "file_hash": digest}
            out.write(json.dumps(copy, separators=(",", ":")) + "\n")


def measure(binary: str, texts: list[str], count: int) -> None:
    print(f"{count} records")
    Path("rows.jsonl").write_text("".join(json.dumps({"id": n, "text": text}) + "\n" for n, text in enumerate(texts)))
    extract = [binary, "extract", "--task=receipt", "--model=none", "--no-learn", "rows.jsonl", "--out=run.jsonl"]
    run(extract, (0, 1))
    fill(count)
    report("taking the records in, once", [run(extract, (0, 1))])

    def resolve(numbers: range) -> list[Cost]:
        return [run([binary, "resolve", "run.jsonl", str(number), "answer.json"]) for number in numbers]

    Path("answer.json").write_text(json.dumps(ANSWER))
    report("`resolve`, as a whole process", resolve(range(10)))

    page = Page(binary)
    try:
        first = page.ask("documents?limit=100")["items"][0]["id"]
        page.ask(f"document?id={first}")
        report("`review`, to its queue and first document", [page.cost()])
        costs = []
        for number in range(10, 30):
            page.ask("decision", {"id": str(number), "answer": ANSWER})
            costs.append(page.cost())
        report("a decision on the page", costs)
        for name, query in ("sorted by a field", "sort=/total"), ("searched for a word", "search=pell"):
            assert page.ask(f"documents?limit=100&{query}")["items"]
            report(f"100 documents, {name}", [page.cost()])
    finally:
        page.process.kill()
        page.process.wait()

    report("writing the CSV", [run([*extract, "--csv", "run.csv"], (0, 1))])
    report("`resolve`, which also brings that up to date", resolve(range(30, 33)))
    assert Path("run.csv").read_text().count("Pell Dairy") == 33


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("documents", type=Path)
    parser.add_argument("--counts", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--binary", type=Path, default=Path("target/release/rightshape"))
    arguments = parser.parse_args()
    texts = [json.loads(line)["text"] for line in arguments.documents.read_text().splitlines()[:REAL]]
    binary = str(arguments.binary.resolve())
    for count in arguments.counts:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            measure(binary, texts, count)


if __name__ == "__main__":
    main()
