"""What the tests share: a class, a document, and a paid API on loopback."""

import datetime
import json
import logging
import subprocess
import sys
import tempfile
import textwrap
import threading
import unittest.mock
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from pydantic import BaseModel, field_validator

ROOT = Path(__file__).parents[2]
RECEIPT = ROOT / "grammars/receipt/sample.txt"
INVOICES = ROOT / "examples/invoices"
MODEL = "smollm2-135m"
TEXT = "Invoice no: R-1042\nDate: 3 March 2031\nTotal: 1,204.50"


class Bill(BaseModel):
    invoice_number: str
    date: datetime.date
    total: float


class Small(Bill):
    @field_validator("total")
    @classmethod
    def is_small(cls, total: float) -> float:
        if total > 10:
            raise ValueError("too dear")
        return total


BILL = Bill(invoice_number="R-1042", date=datetime.date(2031, 3, 3), total=1204.5)


def bill(number: int) -> str:
    """One of many texts that `BILL` is the answer to."""
    return f"Shop {number}\n{TEXT}"


class Api(ThreadingHTTPServer):
    """Answers every chat with `BILL`, for a million tokens of input. It holds its answers back unless `is_open`."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Chat)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.requests: list[dict[str, Any]] = []
        self.is_asked, self.is_open = threading.Event(), threading.Event()
        self.is_open.set()


class _Chat(BaseHTTPRequestHandler):
    server: Api

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append({"path": self.path, "key": self.headers["authorization"], **body})
        self.server.is_asked.set()
        self.server.is_open.wait()
        choice = {"message": {"role": "assistant", "content": BILL.model_dump_json()}, "finish_reason": "stop"}
        reply = json.dumps({"choices": [choice], "usage": {"prompt_tokens": 1_000_000, "completion_tokens": 30}})
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("content-length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply.encode())

    def log_message(self, *_: Any) -> None:
        pass


class Case(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.out = self.folder / "run.jsonl"
        # Without a handler, Python prints the library's warnings among the results.
        self.enterContext(unittest.mock.patch("logging.lastResort", logging.NullHandler()))

    def start_api(self) -> Api:
        api = self.enterContext(Api())
        threading.Thread(target=api.serve_forever, args=[0.01]).start()
        self.addCleanup(api.shutdown)
        self.addCleanup(api.is_open.set)
        return api

    def paid(self, api: Api) -> dict[str, Any]:
        """The options for a first tier at `api` that costs a dollar a document."""
        models = self.folder / "models.toml"
        entry = f'provider = "openai"\nmodel = "paid"\nbase_url = "{api.url}"\nprices = {{ input = 1, output = 0 }}'
        models.write_text(f"[models.paid]\n{entry}\n")
        return {"model": "paid", "models": str(models), "single_reading": True}

    def start(self, program: str, **streams: Any) -> "subprocess.Popen[str]":
        """Runs `program` in the test's folder, with this module's names."""
        script = self.folder / "program.py"
        imports = (
            f"import sys; sys.path.append({str(Path(__file__).parent)!r})\nimport rightshape\nfrom common import *"
        )
        script.write_text(f"{imports}\n{textwrap.dedent(program)}")
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE) | streams
        child = self.enterContext(
            subprocess.Popen([sys.executable, "-B", script], cwd=self.folder, text=True, **streams)
        )
        self.addCleanup(child.kill)
        return child

    def output_of(self, program: str, seconds: float = 120) -> str:
        out, err = self.start(program).communicate(timeout=seconds)
        self.assertEqual(err, "")
        return out.strip()

    def command(self, *arguments: str | Path) -> "subprocess.CompletedProcess[str]":
        line = [sys.executable, "-m", "rightshape", *arguments]
        return subprocess.run(line, cwd=self.folder, capture_output=True, text=True, check=True)
