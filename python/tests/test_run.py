"""A run without the command: decisions, the page, exports, data frames and gates."""

import datetime
import decimal
import json
import signal
import sqlite3
import unittest.mock
import urllib.error
import urllib.request
from contextlib import closing

import pandas
import polars
import rightshape
from common import BILL, INVOICES, TEXT, Bill, Case, Small
from pydantic import BaseModel, field_validator
from rightshape import DecisionError, Run


class Decisions(Case):
    def setUp(self):
        super().setUp()
        list(rightshape.Extractor(schema=Small, model="none").run({"a": TEXT}, out=self.out))
        self.run_ = Run(self.out, schema=Small, by="tester")

    def test_correct_undo_and_reject(self):
        self.assertEqual([record.id for record in self.run_.waiting()], ["a"])
        record = self.run_.correct("a", {"total": decimal.Decimal("1.250"), "/date": datetime.date(2031, 4, 3)})
        self.assertEqual(record.value, Small(invoice_number="R-1042", date=datetime.date(2031, 4, 3), total=1.25))
        self.assertEqual((self.run_["a"].data["review"]["by"], self.run_.waiting()), ("tester", []))
        self.assertEqual(self.run_.undo("a").candidate["total"], 1204.5)
        self.assertEqual((self.run_.reject("a", "not ours").accepted, self.run_.waiting()), (False, []))
        self.assertEqual(("a" in self.run_, "b" in self.run_), (True, False))

    def test_a_whole_answer(self):
        answer = Small(**dict(BILL) | {"total": 9})
        self.assertEqual(self.run_.accept("a", answer).value, answer)

    def test_a_refused_decision_saves_nothing(self):
        before = self.out.read_text()
        with self.assertRaises(DecisionError) as caught:
            self.run_.accept("a")
        self.assertEqual([own[:2] for own in caught.exception.violations], [("pydantic", "/total")])
        self.assertRaisesRegex(DecisionError, "too dear", self.run_.correct, "a", {"total": 11})
        self.assertRaisesRegex(DecisionError, "no field `totl`", self.run_.correct, "a", {"totl": 9})
        self.assertRaisesRegex(DecisionError, "replace=True", self.run_.accept, "a", {"total": 9})
        self.assertRaisesRegex(DecisionError, "reason", self.run_.reject, "a", " ")
        self.assertRaises(rightshape.InputError, self.run_.accept, "b")
        self.assertEqual(self.out.read_text(), before)

    def test_what_the_command_accepts_against_a_validator_waits_again(self):
        self.command("resolve", self.out, "a", "--set", "/total=11")
        list(rightshape.Extractor(schema=Small, model="none").run({"a": TEXT}, out=self.out))
        self.assertIn("a,failed,", self.command("export", self.out).stdout)
        self.assertEqual(Run(self.out)["a"].candidate["total"], 11)

    def test_a_decision_comes_back_once_a_validator_is_mended(self):
        class Broken(Bill):
            @field_validator("total")
            @classmethod
            def refuses_all(cls, total):
                raise ValueError("a bug")

        Broken.model_config["title"] = "Small"
        decided = self.run_.correct("a", {"total": 9}).data
        self.assertIn("a,failed,", Run(self.out, schema=Broken).export(self.folder / "run.csv").read_text())
        self.assertEqual([record.data for record in self.run_], [decided])

    def test_the_page_knows_the_validators(self):
        child = self.start("rightshape.Run('run.jsonl', schema=Small).review(port=0)")
        address = child.stderr.readline().split()[2].rstrip(";")
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def decide(total):
            body = {"id": "a", "answer": json.loads(BILL.model_dump_json()) | {"total": total}}
            try:
                with direct.open(f"{address}/review/decision", json.dumps(body).encode()) as response:
                    return response.read().decode()
            except urllib.error.HTTPError as refusal:
                with refusal:
                    return refusal.read().decode()

        self.assertIn("too dear", decide(11))
        self.assertIn("corrected", decide(9))
        child.send_signal(signal.SIGINT)
        self.assertEqual((child.wait(60), self.run_["a"].value.total), (0, 9))


class Exports(Case):
    def setUp(self):
        super().setUp()
        options = ["--schema", INVOICES / "schema.json", "--model", "none", "--out", self.out, "--csv", "run.csv"]
        self.command("extract", INVOICES / "inbox/tools.txt", *options)
        self.run_ = Run(self.out)

    def test_they_are_the_commands(self):
        text = self.run_.export(self.folder / "own.csv", decimal_comma=True).read_text()
        self.assertEqual(text, self.command("export", self.out, "--decimal-comma").stdout)
        with closing(sqlite3.connect(self.run_.export(self.folder / "own.db"))) as database:
            self.assertEqual(database.execute("SELECT sum(amount) FROM items").fetchone(), (145.5,))
        self.assertEqual(self.run_.export(self.folder / "own.xlsx").read_bytes()[:2], b"PK")

    def test_a_decision_reaches_the_csv_that_follows_the_run(self):
        [record] = self.run_
        self.run_.correct(record.id, {"cost_centre": "CC-7"})
        self.assertIn(",CC-7,", (self.folder / "run.csv").read_text())

    def test_no_other_file_is_written_over(self):
        ledger = self.folder / "ledger.csv"
        ledger.write_text("mine")
        with self.assertLogs("rightshape", "WARNING"):
            self.assertEqual((self.run_.export(ledger).name, ledger.read_text()), ("ledger.new.csv", "mine"))
        for file in self.out, self.folder / "run.parquet":
            self.assertRaises(rightshape.RunError, self.run_.export, file)
        self.assertRaises(rightshape.RunError, list, Run(ledger))


class Item(BaseModel):
    description: str
    quantity: int | None = None
    amount: float


class Order(Bill):
    paid: bool | None = None
    items: list[Item]


class Frames(Case):
    def setUp(self):
        super().setUp()
        order = (INVOICES / "inbox/tools.txt").read_text().replace("Cost centre", "Paid\tyes\nCost centre")
        texts = {"good": order, "undated": order.replace("Date\t2 March 2031\n", "")}
        list(rightshape.Extractor(schema=Order, model="none").run(texts, out=self.out))
        self.run_ = Run(self.out, schema=Order)

    def test_pandas(self):
        frames = self.run_.to_pandas()
        documents, items = frames["documents"].set_index("id"), frames["items"]
        types = [str(own) for own in documents.dtypes[["invoice_number", "date", "total", "paid"]]]
        self.assertEqual(types, ["string", "datetime64[s]", "float64", "boolean"])
        self.assertEqual((documents["date"]["good"], documents["total"].sum()), (pandas.Timestamp(2031, 3, 2), 174.6))
        self.assertEqual([str(own) for own in items.dtypes], ["string", "Int64", "string", "Int64", "float64"])
        self.assertEqual(items[["id", "row", "amount"]].values.tolist(), [["good", 1, 30.5], ["good", 2, 115]])

    def test_polars_with_the_sure_fields_of_a_failed_document(self):
        frames = self.run_.to_polars(sure_fields=True)
        documents = frames["documents"].sort("id").select("status", "date", "total", "in_doubt")
        good = ("accepted", datetime.date(2031, 3, 2), 174.6, None)
        self.assertEqual(documents.rows(), [good, ("failed", None, 174.6, "/date")])
        self.assertEqual((frames["items"].height, frames["items"].schema["quantity"]), (4, polars.Int64))

    def test_values_of_no_one_type_are_kept(self):
        schema, out = {"type": "object", "properties": {"total": {}}}, self.folder / "open.jsonl"
        list(rightshape.Extractor(schema=schema, model="none").run({"a": TEXT, "b": TEXT + "\n."}, out=out))
        run = Run(out)
        run.correct("a", {"total": 2**63 + 1})
        run.correct("b", {"total": "much"})
        self.assertCountEqual(run.to_pandas()["documents"]["total"], [2**63 + 1, "much"])
        self.assertCountEqual(run.to_polars()["documents"]["total"], [str(2**63 + 1), '"much"'])

    def test_neither_is_needed(self):
        self.assertEqual(self.output_of("print({'pandas', 'polars', 'numpy'} & sys.modules.keys())"), "set()")
        with unittest.mock.patch.dict("sys.modules", polars=None):
            self.assertRaisesRegex(ModuleNotFoundError, "pip install polars", self.run_.to_polars)


class Gates(Case):
    LABELLED = INVOICES / "history.jsonl"

    def test_a_gate_is_calibrated_and_used(self):
        options = {"schema": Bill, "model": "none", "examples": self.LABELLED}
        rows = [json.loads(line) for line in self.LABELLED.read_text().splitlines()]
        gate = rightshape.Extractor(**options).calibrate(rows, max_error=0.1, out=self.folder / "gate.json")
        self.assertEqual((gate.documents, gate.accepted, gate.wrong, gate.max_error), (40, 40, 0, 0.1))
        record = rightshape.extract(INVOICES / "inbox/tools.txt", gate=gate.path, **options)
        self.assertIn("gate_hash", record.data["setup"])

    def test_no_gate_is_written_that_is_not_certified_nor_over_another_file(self):
        extractor, out = rightshape.Extractor(schema=Bill, model="none"), self.folder / "gate.json"
        with self.assertRaisesRegex(rightshape.GateError, "too few labels"):
            extractor.calibrate(self.LABELLED, max_error=0.01, out=out)
        self.assertFalse(out.exists())
        out.write_text("mine")
        with self.assertRaisesRegex(rightshape.GateError, "not a gate"):
            extractor.calibrate(self.LABELLED, max_error=0.1, out=out)
