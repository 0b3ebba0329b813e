"""Benchmarks of `serve`, the queue and long batches. Each starts what it needs on loopback, and stops by itself.

    python3 benches/serving.py load DOCUMENTS.jsonl [--seconds 300] [--model NAME]
    python3 benches/serving.py queue DOCUMENTS.jsonl [--count 10000] [--capped]
    python3 benches/serving.py bucket DOCUMENTS.jsonl RUN.jsonl -- SERVE_OPTIONS
    python3 benches/serving.py batch DOCUMENTS.jsonl [--counts 1000 100000]

Documents are rows with `id` and `text`. Linux only: memory and CPU time come from /proc.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import os
import re
import resource
import shutil
import socket
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

Process = asyncio.subprocess.Process
Json = dict[str, Any]
FOLDS = 5
SCHEMA = {"type": "object", "properties": {"serial": {"type": "string"}}, "required": ["serial"]}


async def read_message(reader: asyncio.StreamReader) -> tuple[str, bytes]:
    head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
    length = re.search(r"content-length: (\d+)", head)
    return head, await reader.readexactly(int(length[1]) if length else 0)


def message(start: str, body: Json) -> bytes:
    data = json.dumps(body).encode()
    return f"{start}\r\nHost: localhost\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data


class Client:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.reader, self.writer = reader, writer

    async def post(self, path: str, body: Json) -> tuple[int, str, Json]:
        self.writer.write(message(f"POST {path} HTTP/1.1", body))
        head, answer = await read_message(self.reader)
        return int(head.split()[1]), head, json.loads(answer)


class Bench:
    """A scratch folder, the documents, and the processes that run on them."""

    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.binary, self.folder = arguments.binary, folder
        self.rows = [json.loads(line) for line in arguments.documents.read_text().splitlines()]
        self.processes: list[Process] = []
        (folder / "serial.json").write_text(json.dumps(SCHEMA))
        self.task = ["--schema", str(folder / "serial.json")]

    def document(self, number: int) -> Json:
        """Each has its own serial, so an answer shows whose it is."""
        return {"id": str(number), "text": f"Serial: S{number}X\n{self.rows[number % len(self.rows)]['text']}"}

    def write_documents(self, count: int) -> str:
        path = self.folder / "documents.jsonl"
        path.write_text("".join(json.dumps(self.document(number)) + "\n" for number in range(count)))
        return str(path)

    @contextlib.asynccontextmanager
    async def mock(self, delay: float) -> AsyncIterator[list[str]]:
        """A tier that copies the serial after `delay` seconds. Yields the options that select it."""

        async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
                while True:
                    serial = re.findall(rb"S\d+X", (await read_message(reader))[1])[0].decode()
                    await asyncio.sleep(delay)
                    choice = {"message": {"content": json.dumps({"serial": serial})}, "finish_reason": "stop"}
                    writer.write(message("HTTP/1.1 200 OK", {"choices": [choice]}))

        server = await asyncio.start_server(answer, "127.0.0.1", 0)
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1"
        models = self.folder / "models.toml"
        models.write_text(f'[models.mock]\nprovider = "openai"\nmodel = "mock"\nbase_url = "{url}"\nconcurrency = 8\n')
        yield ["--models", str(models), "--model", "mock"]
        server.close()

    async def start(self, command: list[str], ready: str) -> tuple[Process, str]:
        process = await asyncio.create_subprocess_exec(*command, stderr=asyncio.subprocess.PIPE)
        self.processes.append(process)
        assert process.stderr
        log = ""
        while not re.search(ready, log, re.MULTILINE):
            line = (await process.stderr.readline()).decode()
            assert line, log
            log += line
        return process, log

    async def serve(self, options: list[str]) -> tuple[Process, int]:
        process, log = await self.start([self.binary, "serve", "--listen", "127.0.0.1:0", *options], "^ready")
        return process, int(re.findall(r"listening on \S+:(\d+)", log)[0])

    async def timed(self, command: str, count: int, options: list[str]) -> float:
        """Documents a second of `extract` or `submit`, which must give each document one record."""
        out, documents = self.folder / f"{command}.jsonl", self.write_documents(count)
        started = time.monotonic()
        process = await asyncio.create_subprocess_exec(self.binary, command, documents, "--out", out, *options)
        await process.wait()
        seconds = time.monotonic() - started
        assert sorted(int(json.loads(line)["id"]) for line in out.read_text().splitlines()) == list(range(count))
        return count / seconds


def resident_megabytes(process: Process) -> float:
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


async def peak_megabytes(process: Process) -> float:
    """Waits for the process to end."""
    peak = 0.0
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        while process.returncode is None:
            peak = max(peak, resident_megabytes(process))
            await asyncio.sleep(0.02)
    await process.wait()
    return peak


def cpu_seconds(process: Process) -> float:
    return sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


async def load(bench: Bench, arguments: argparse.Namespace) -> None:
    async with bench.mock(arguments.delay) as tier:
        options = bench.task + (["--model", arguments.model] if arguments.model else tier)
        server, port = await bench.serve([*options, "--max-waiting", str(arguments.max_waiting)])
        numbers, statuses, memory = itertools.count(), Counter[int](), []
        started = time.monotonic()

        async def client() -> None:
            connection = Client(*await asyncio.open_connection("127.0.0.1", port))
            while time.monotonic() - started < arguments.seconds:
                number = next(numbers)
                while True:
                    status, head, record = await connection.post("/v1/extract", bench.document(number))
                    statuses[status] += 1
                    if status != 429:
                        break
                    await asyncio.sleep(int(re.findall(r"retry-after: (\d+)", head)[0]))
                assert status == 200 and record["id"] == str(number), record
                assert arguments.model or record["value"] == {"serial": f"S{number}X"}, record
                assert set(re.findall(r"S\d+X", json.dumps(record["value"]))) <= {f"S{number}X"}, record

        clients = asyncio.gather(*(client() for _ in range(arguments.clients)))
        while not (await asyncio.wait([clients], timeout=arguments.seconds / 10))[0]:
            memory.append(round(resident_megabytes(server), 1))
        await clients
        served = statuses[200] / (time.monotonic() - started)
        print(f"serve: {served:.2f} documents/s; responses {dict(statuses)}; resident MB by tenths {memory}")
        direct = await bench.timed("extract", min(statuses[200], arguments.count), options)
        print(f"extract: {direct:.2f} documents/s; serve has {served / direct:.1%} of that")


async def queue(bench: Bench, arguments: argparse.Namespace) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    program = shutil.which("nats-server") or "/usr/sbin/nats-server"
    broker, _ = await bench.start([program, "-js", "-sd", str(bench.folder), "-a", "127.0.0.1", "-p", port], "is ready")
    address = ["--nats", f"nats://127.0.0.1:{port}", *bench.task]
    async with bench.mock(0) as tier:
        capped = ["--escalate-to", "mock", "--kill-switch", "stop"] if arguments.capped else []
        command = [bench.binary, "worker", *address, *tier, *capped]
        workers = [(await bench.start(command, "^ready"))[0] for _ in range(arguments.workers)]
        before = [cpu_seconds(process) for process in (broker, *workers)]
        rate = await bench.timed("submit", arguments.count, address)
        used = [cpu_seconds(process) - start for process, start in zip((broker, *workers), before, strict=True)]
        in_broker, in_workers = (1000 * seconds / arguments.count for seconds in (used[0], sum(used[1:])))
        print(f"queue: {rate:.0f} documents/s; CPU ms each: broker {in_broker:.2f}, worker {in_workers:.2f}")
        print(f"extract on the same tier: {await bench.timed('extract', arguments.count, bench.task + tier):.0f}/s")


async def bucket(bench: Bench, arguments: argparse.Namespace) -> None:
    """Forecasts each fold of a run from its other folds. A `--gate` among the options is applied to the run."""
    options, known = arguments.options, bench.folder / "known.jsonl"
    gate = json.loads(Path(options[options.index("--gate") + 1]).read_text()) if "--gate" in options else {}
    records = [json.loads(line) for line in arguments.run.read_text().splitlines()]
    texts = {row["id"]: row["text"] for row in bench.rows}

    def has_passed(record: Json) -> bool:
        is_local = record["status"] == "accepted" and record["path"] != "escalated"
        return is_local and record.get("confidence", 0) >= gate.get("threshold", 0)

    forecasts, base_rates, seconds = [], [], []
    for fold in range(FOLDS):
        others = [record for index, record in enumerate(records) if index % FOLDS != fold]
        known.write_text("".join(json.dumps(record) + "\n" for record in others))
        # No model runs, but the server loads its first tier.
        server, port = await bench.serve([*options, "--records", str(known), "--documents", str(arguments.documents)])
        connection = Client(*await asyncio.open_connection("127.0.0.1", port))
        for record in records[fold::FOLDS]:
            started, request = time.monotonic(), {"task": record["task"]["name"], "text": texts[record["id"]]}
            forecast = (await connection.post("/v1/bucket", request))[2]
            seconds.append(time.monotonic() - started)
            assert forecast["records"] == len(others), "the options are not those of the run"
            forecasts.append((forecast["probability"], has_passed(record)))
            base_rates.append((statistics.mean(map(has_passed, others)), has_passed(record)))
        server.terminate()

    passed, failed = ([chance for chance, outcome in forecasts if outcome == side] for side in (True, False))
    print(f"{len(records)} documents, {len(passed)} passed locally; median {statistics.median(seconds) * 1000:.1f} ms")
    for name, guesses in ("base rate", base_rates), ("forecast", forecasts):
        brier = statistics.mean((chance - outcome) ** 2 for chance, outcome in guesses)
        right = statistics.mean((chance >= 0.5) == outcome for chance, outcome in guesses)
        print(f"{name}: Brier score {brier:.4f}, right {right:.1%}")
    if passed and failed:
        print(f"AUC {statistics.mean((a > b) + (a == b) / 2 for a in passed for b in failed):.3f}")


async def batch(bench: Bench, arguments: argparse.Namespace) -> None:
    async with bench.mock(0) as tier:
        for count in arguments.counts:
            out = bench.folder / f"{count}.jsonl"
            command = [bench.binary, "extract", bench.write_documents(count), "--out", str(out), *bench.task, *tier]
            for name in "first run", "resumed":
                started, before = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
                peak = await peak_megabytes(await asyncio.create_subprocess_exec(*command))
                seconds = time.monotonic() - started
                cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
                print(f"{count} documents, {name}: {seconds:.1f} s, {cpu:.1f} s of CPU, peak {peak:.1f} MB")
                assert out.read_bytes().count(b"\n") == count


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--binary", default="target/release/rightshape")
    modes = parser.add_subparsers(required=True)
    parsers = {mode: modes.add_parser(mode.__name__) for mode in (load, queue, bucket, batch)}
    loading, queueing, forecasting, batching = parsers.values()
    for mode, own in parsers.items():
        own.set_defaults(mode=mode)
        own.add_argument("documents", type=Path)
    loading.add_argument("--seconds", type=float, default=300)
    loading.add_argument("--clients", type=int, default=64)
    loading.add_argument("--max-waiting", type=int, default=48, help="few enough places that some clients get 429")
    loading.add_argument("--delay", type=float, default=0.2, help="of the mock tier, in seconds")
    loading.add_argument("--model", help="a real model in place of the mock")
    loading.add_argument("--count", type=int, default=2400, help="the most documents to time `extract` on")
    queueing.add_argument("--count", type=int, default=10_000)
    queueing.add_argument("--workers", type=int, default=2)
    queueing.add_argument("--capped", action="store_true", help="count each document in the fleet's caps")
    forecasting.add_argument("run", type=Path)
    forecasting.add_argument("options", nargs="*")
    batching.add_argument("--counts", type=int, nargs="+", default=[1000, 100_000])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments, Path(folder))
        try:
            await arguments.mode(bench, arguments)
        finally:
            for process in reversed(bench.processes):
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
                await process.wait()


if __name__ == "__main__":
    asyncio.run(main())
