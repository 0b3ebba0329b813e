"""The installed package. The real model is smollm2-135m."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
import unittest
from pathlib import Path

import pandas
import rightshape
from common import BILL, INVOICES, MODEL, RECEIPT, TEXT, Bill, Case, Small


class Extract(unittest.TestCase):
    def test_a_class_in_and_an_instance_out(self):
        record = rightshape.extract(TEXT, schema=Bill, model="none")
        self.assertEqual((record.accepted, record.value, record.violations), (True, BILL, []))

    def test_a_class_validator_is_part_of_the_check(self):
        record = rightshape.extract(TEXT, schema=Small, model="none")
        self.assertEqual((record.accepted, record.value), (False, None))
        self.assertEqual([(own.rule, own.field) for own in record.violations], [("pydantic", "/total")])

    def test_the_real_model_runs_while_other_threads_do(self):
        records = []
        worker = threading.Thread(
            target=lambda: records.append(rightshape.extract(RECEIPT, task="receipt", model=MODEL))
        )
        turns = 0
        worker.start()
        while worker.is_alive():
            turns += 1
            time.sleep(0.005)
        self.assertGreater(turns, 20)
        self.assertIn("model", records[0].data["readers"])
        self.assertEqual((records[0].value or records[0].candidate)["date"], "2026-11-25")

    def test_a_cap_for_one_call_is_refused(self):
        with self.assertRaisesRegex(rightshape.TaskError, "Extractor"):
            rightshape.extract(TEXT, schema=Bill, model="none", max_daily_spend=5)

    def test_triage(self):
        draft = "```json\n{invoice_number: 'R-1042', date: '3 March 2031', total: '1,204.50',}\n```"
        self.assertEqual(rightshape.triage(draft, schema=Bill, document=TEXT).value, BILL)
        invented = rightshape.triage(draft.replace("1,204", "1,240"), schema=Bill, document=TEXT)
        self.assertIn("ungrounded", [violation.rule for violation in invented.violations])

    def test_exceptions_are_typed(self):
        for error, arguments in [
            (rightshape.TaskError, {"task": "no-such-task"}),
            (rightshape.TaskError, {"schema": {"type": "text"}}),
            (rightshape.ModelError, {"task": "receipt", "model": "no-such-model"}),
            (rightshape.ModelError, {"task": "receipt", "model": "nobody/nothing", "offline": True}),
            (rightshape.GateError, {"task": "receipt", "model": "none", "gate": RECEIPT}),
        ]:
            with self.subTest(arguments), self.assertRaises(error):
                rightshape.extract("Total 9.50", **arguments)
        with self.assertRaises(rightshape.InputError) as caught:
            rightshape.extract(Path("no-such-file.pdf"), task="receipt", model="none")
        self.assertEqual(caught.exception.kind, "NotFound")


class Batches(Case):
    def test_a_batch_resumes_and_gives_a_data_frame(self):
        extractor, out = rightshape.Extractor(schema=INVOICES / "schema.json", model="none"), self.folder / "run.jsonl"
        stream = extractor.run(INVOICES / "inbox", out=out)
        first = next(stream)
        stream.close()
        records = list(extractor.run(INVOICES / "inbox", out=out))
        self.assertEqual((len(records), records[0].data), (4, first.data))
        self.assertEqual(len(out.read_text().splitlines()), 4)
        frame = pandas.DataFrame(rightshape.rows(records))
        self.assertEqual((frame["id"].nunique(), str(frame["items.amount"].dtype)), (4, "float64"))

    def test_a_task_with_key_fields_refuses_a_repeat_unless_it_is_allowed(self):
        text = (RECEIPT.parent.parent / "invoice/sample.txt").read_text()
        extractor = rightshape.Extractor(task="invoice", model="none")
        for allow, accepted in (False, 1), (True, 2):
            records = extractor.run({"a": text, "b": text}, allow_duplicates=allow)
            self.assertEqual(sum(record.accepted for record in records), accepted)

    def test_parsers_run_in_a_process_of_their_own(self):
        (self.folder / "bad.pdf").write_bytes(b"%PDF-1.7 and no more")
        (self.folder / "good.html").write_text(f"<pre>{TEXT}</pre>")
        before = os.times().children_user + os.times().children_system
        records = list(rightshape.Extractor(schema=Bill, model="none").run([self.folder] + [TEXT]))
        self.assertEqual([record.value for record in records], [None, BILL, BILL])
        self.assertEqual(records[0].violations[0].rule, "bad_input")
        self.assertGreater(os.times().children_user + os.times().children_system, before)

    def test_ctrl_c_stops_a_batch_and_the_library_prints_nothing(self):
        program = f"""if True:
            import rightshape
            texts = [f"Shop {{number}}\\n" + {RECEIPT.read_text()!r} for number in range(2000)]
            try:
                for record in rightshape.Extractor(task="receipt", model={MODEL!r}).run(texts):
                    print("done", flush=True)
            except KeyboardInterrupt:
                print("stopped")"""
        pipe = subprocess.PIPE
        with subprocess.Popen([sys.executable, "-c", program], stdout=pipe, stderr=pipe, text=True) as child:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            out, err = child.communicate(timeout=60)
        self.assertEqual((out.split()[-1], err), ("stopped", ""))

    def test_a_gate_that_the_command_calibrated_serves_a_class(self):
        schema, gate, examples = self.folder / "bill.json", self.folder / "gate.json", INVOICES / "history.jsonl"
        schema.write_text(json.dumps(Bill.model_json_schema()))
        options = ["--schema", schema, "--model", "none", "--examples", examples, "--max-error", "0.1", "--out", gate]
        subprocess.run(
            [sys.executable, "-m", "rightshape", "calibrate", *options, examples], check=True, capture_output=True
        )
        record = rightshape.extract(
            INVOICES / "inbox/tools.txt", schema=Bill, model="none", examples=examples, gate=gate
        )
        self.assertIn("gate_hash", record.data["setup"])
        self.assertEqual((record.candidate or record.data["value"])["total"], 174.6)

    def test_a_kept_record_that_the_class_now_refuses_is_failed_for_as_long_as_it_does(self):
        out, stricter = self.folder / "run.jsonl", type("Bill", (Small,), {})
        for shape, accepted in (Bill, True), (stricter, False), (Bill, True):
            [record] = rightshape.Extractor(schema=shape, model="none").run([TEXT], out=out)
            self.assertEqual((record.accepted, record.value is None), (accepted, not accepted))
            self.assertEqual([own.accepted for own in rightshape.Run(out)], [accepted])

    def test_the_command(self):
        command = [Path(sys.executable).with_name("rightshape"), "extract", "--model", "none", "--schema"]
        ran = subprocess.run([*command, "schema.json", "inbox"], cwd=INVOICES, capture_output=True, check=False)
        statuses = [json.loads(line)["status"] for line in ran.stdout.splitlines()]
        self.assertEqual((ran.returncode, sorted(statuses)), (1, ["accepted"] * 3 + ["failed"]))
