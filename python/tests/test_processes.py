"""Forks, pools, the interpreter's end, and the one count of what an extractor spends."""

import json
import os
import unittest.mock

import rightshape
from common import INVOICES, Bill, Case, bill


def verdicts(records):
    return [record.violations[0].rule if record.violations else "accepted" for record in records]


class Forks(Case):
    def test_a_child_uses_its_parents_remote_tier(self):
        options = self.paid(self.start_api())
        program = f"""
            import os, signal
            extractor = rightshape.Extractor(schema=Bill, **{options})
            extractor.extract(bill(0))
            if os.fork() == 0:
                signal.alarm(30)
                print(extractor.extract(bill(1)).value == BILL, flush=True)
                print(rightshape.extract(bill(2), schema=Bill, **{options}).value == BILL, flush=True)
                del extractor
                sys.exit()
            print(os.wait()[1], extractor.extract(bill(3)).value == BILL)"""
        self.assertEqual(self.output_of(program), "True\nTrue\n0 True")

    def test_a_child_uses_its_parents_local_model(self):
        program = """
            import os, signal
            schema = {"type": "object", "properties": {"pet": {"type": "string"}}, "required": ["pet"]}
            extractor = rightshape.Extractor(schema=schema, model=MODEL, threads=2, single_reading=True)
            first = extractor.extract("My dog is Rex.").data
            if os.fork() == 0:
                signal.alarm(90)
                again = extractor.extract("My dog is Rex.").data
                print(again["attempts"][0]["output"] == first["attempts"][0]["output"] != "")
                sys.exit()
            print(os.wait()[1])"""
        self.assertEqual(self.output_of(program), "True\n0")

    def test_a_batch_that_has_begun_stays_with_the_parent(self):
        program = """
            import os, signal
            records = rightshape.Extractor(schema=Bill, model="none").run([bill(n).encode() for n in range(30)])
            next(records)
            if os.fork() == 0:
                signal.alarm(30)
                try:
                    list(records)
                except rightshape.RunError as error:
                    print("forked" in str(error))
                sys.exit()
            print(os.wait()[1], sum(record.accepted for record in records))"""
        self.assertEqual(self.output_of(program), "True\n0 29")

    def test_a_child_is_told_that_it_cannot_take_over_redaction(self):
        program = f"""
            import os
            server = rightshape.Server("own", {self.start_api().url!r}, on_site=False)
            extractor = rightshape.Extractor(schema=Bill, model=server, redact=True, names_model=Path.cwd())
            def is_about_the_fork():
                try:
                    extractor.extract(TEXT)
                except rightshape.ModelError as error:
                    return "forked" in str(error)
            print(is_about_the_fork(), flush=True)
            if os.fork() == 0:
                print(is_about_the_fork())
                sys.exit()
            os.wait()"""
        self.assertEqual(self.output_of(program), "False\nTrue")

    def test_the_processes_of_a_pool_share_one_cap(self):
        api = self.start_api()
        program = f"""
            import multiprocessing
            if __name__ == "__main__":
                for method in "fork", "spawn":
                    extractor = rightshape.Extractor(schema=Bill, max_spend=3.5, **{self.paid(api)})
                    extractor.extract(bill(0))
                    with multiprocessing.get_context(method).Pool(2) as pool:
                        records = pool.map(extractor.extract, map(bill, range(1, 7)), chunksize=1)
                    print(sum(record.value == BILL for record in records), extractor.extract(bill(7)).accepted)"""
        self.assertEqual((self.output_of(program), len(api.requests)), ("2 False\n2 False", 6))


class Caps(Case):
    def test_max_spend_covers_every_run_and_call(self):
        api = self.start_api()
        extractor = rightshape.Extractor(schema=Bill, max_spend=2.5, **self.paid(api))
        records = [extractor.extract(bill(0))]
        for number, name in enumerate("aab", 1):
            records += extractor.run([bill(number)], out=self.folder / f"{name}.jsonl")
        records.append(extractor.extract(bill(4)))
        self.assertEqual((verdicts(records), len(api.requests)), (["accepted"] * 2 + ["spend_capped"] * 3, 2))

    def test_calibrating_counts_too(self):
        api = self.start_api()
        extractor = rightshape.Extractor(schema=Bill, max_spend=2.5, **self.paid(api))
        extractor.extract(bill(0))
        with self.assertRaisesRegex(rightshape.GateError, "cap"):
            extractor.calibrate(INVOICES / "history.jsonl", max_error=0.1, out=self.folder / "gate.json")
        self.assertEqual(len(api.requests), 2)

    def test_the_days_count_outlasts_the_extractor(self):
        self.enterContext(unittest.mock.patch.dict(os.environ, RIGHTSHAPE_STATE=str(self.folder / "state")))
        options, records = self.paid(self.start_api()), []
        for number, out in enumerate([None, self.out, None]):
            records += rightshape.Extractor(schema=Bill, max_daily_spend=1.5, **options).run([bill(number)], out=out)
        self.assertEqual(verdicts(records), ["accepted", "accepted", "spend_capped"])


class Shutdown(Case):
    def test_no_record_is_saved_that_the_validators_have_not_seen(self):
        api = self.start_api()
        api.is_open.clear()
        # The answer comes once the interpreter has begun to shut down.
        child = self.start(f"""
            import os, threading, time
            class Slow:
                def __del__(self, write=os.write, sleep=time.sleep):
                    write(1, b"ending\\n")
                    sleep(2)
            records = rightshape.Extractor(schema=Small, **{self.paid(api)}).run([TEXT], out="run.jsonl")
            threading.Thread(target=list, args=[records], daemon=True).start()
            sys.slow = Slow()
            input()""")
        self.assertTrue(api.is_asked.wait(60))
        print(file=child.stdin, flush=True)
        self.assertEqual(child.stdout.readline(), "ending\n")
        api.is_open.set()
        self.assertEqual((child.communicate(timeout=60), child.returncode), (("", ""), 0))
        self.assertEqual([json.loads(line)["status"] for line in self.out.read_text().splitlines()], [])

        # The next run has the answer that was paid for.
        program = f"""
            [record] = rightshape.Extractor(schema=Small, **{self.paid(api)}).run([TEXT], out="run.jsonl")
            print(record.violations[0].rule)"""
        self.assertEqual((self.output_of(program), len(api.requests)), ("pydantic", 1))
