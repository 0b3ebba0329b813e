"""Texts, bytes and open files."""

import io
import tempfile
import unittest.mock
import zipfile

import rightshape
from common import BILL, INVOICES, ROOT, TEXT, Bill, Case, bill

PDF = INVOICES / "inbox/paper.pdf"


class Sources(Case):
    def setUp(self):
        super().setUp()
        self.extractor = rightshape.Extractor(schema=Bill, model="none")

    def test_a_string_that_names_a_file_is_refused(self):
        for give in [
            lambda: self.extractor.extract(str(PDF)),
            lambda: list(self.extractor.run([TEXT, str(PDF.parent)])),
            lambda: list(self.extractor.run({"a": str(PDF)})),
            lambda: rightshape.triage("{}", schema=Bill, document=str(PDF)),
        ]:
            self.assertRaisesRegex(rightshape.InputError, r"pass `Path\(", give)
        for text in "x" * 5000, "a\0b":
            self.assertFalse(self.extractor.extract(text).accepted)

    def test_bytes_and_open_files_give_what_the_path_does(self):
        wanted, data = self.extractor.extract(PDF).value, PDF.read_bytes()
        self.assertIsInstance(wanted, Bill)
        for source in data, memoryview(data), io.BytesIO(data):
            self.assertEqual(self.extractor.extract(source).value, wanted)
        with PDF.open("rb") as file:
            [record] = self.extractor.run(file)
            self.assertEqual((record.id, record.value, file.closed), ("paper.pdf", wanted, False))
        self.assertEqual(rightshape.triage(wanted.model_dump_json(), schema=Bill, document=data).value, wanted)

    def test_the_name_tells_the_format(self):
        page = f"<p hidden>Total: 7.00</p><pre>{TEXT}</pre>".encode()
        record = rightshape.extract(page, name="../../bill.html", schema=Bill, model="none")
        self.assertEqual((record.id, record.value), ("bill.html", BILL))

    def test_a_file_that_is_open_as_text(self):
        page = io.StringIO(f'<html><meta charset="windows-1252"><pre>{TEXT.replace("R-", "Ä-")}</pre>')
        self.assertEqual(self.extractor.extract(page).value.invoice_number, "Ä-1042")
        with self.assertRaisesRegex(rightshape.InputError, '"rb"'):
            self.extractor.extract(io.TextIOWrapper(io.BytesIO(b"%PDF-\xff\xfe"), "utf-8"))

    def test_ocr_models_are_looked_for_where_they_were_carried(self):
        (self.folder / "ocr").mkdir()
        (self.folder / "models.toml").write_text('[models.pp-ocrv6-small]\npath = "ocr"\n')
        options = {"models": self.folder / "models.toml", "ocr": "pp-ocrv6-small", "offline": True}
        record = rightshape.extract(ROOT / "tests/data/documents/scan.png", schema=Bill, model="none", **options)
        self.assertIn(f"{self.folder / 'ocr'} holds no pair of OCR models", record.violations[0].message)

    def test_an_archive_is_a_batch(self):
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as members:
            members.writestr("a.txt", bill(1))
            members.writestr("b.txt", bill(2))
        records = self.extractor.run({"march.zip": archive.getvalue(), "c": TEXT})
        self.assertEqual([record.id for record in records], ["march.zip/a.txt", "march.zip/b.txt", "c"])
        self.assertRaisesRegex(rightshape.InputError, "exactly one", self.extractor.extract, archive.getvalue())

    def test_a_row_in_an_upload_may_name_no_file(self):
        record = self.extractor.extract(f"file\n{PDF}\n".encode(), name="rows.csv")
        self.assertIn("names another file", record.violations[0].message)

    def test_uploads_of_one_name_each_keep_their_record_and_decision(self):
        def uploads():
            for number in 1, 2:
                file = io.BytesIO(bill(number).encode())
                file.name, file.filename = "field", "scan.txt"
                yield file

        for out in None, self.out:
            self.assertEqual(
                [record.id for record in self.extractor.run(uploads(), out=out)], ["scan.txt", "scan.txt#2"]
            )
        rightshape.Run(self.out).reject("scan.txt#2", "not ours")
        again = self.extractor.run(reversed(list(uploads())), out=self.out)
        self.assertEqual([(own.id, own.accepted) for own in again], [("scan.txt#2", False), ("scan.txt", True)])
        self.assertEqual(len(self.out.read_text().splitlines()), 3)

    def test_only_the_run_keeps_the_bytes_and_only_of_what_waits(self):
        scratch, failing = self.folder / "scratch", (INVOICES / "inbox/freight.pdf").read_bytes()
        scratch.mkdir()
        self.enterContext(unittest.mock.patch.object(tempfile, "tempdir", str(scratch)))
        extractor = rightshape.Extractor(schema=INVOICES / "schema.json", model="none")
        records = list(extractor.run([PDF.read_bytes(), failing], out=self.out))
        self.assertEqual(([own.accepted for own in records], list(scratch.iterdir())), ([True, False], []))
        self.assertEqual([file.read_bytes() for file in self.folder.glob(".run.jsonl.kept/files/*")], [failing])
