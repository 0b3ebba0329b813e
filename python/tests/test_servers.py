"""A server of the user's own as a tier, and calls that are awaited."""

import asyncio
import os
import unittest.mock

import rightshape
from common import BILL, TEXT, Bill, Case, Small, bill
from rightshape import Server

# Code alone finds no captions here.
PROSE = "We send you R-1042 of 3 March 2031, which comes to 1,204.50."


class Servers(Case):
    def test_as_the_first_tier(self):
        api = self.start_api()
        self.enterContext(unittest.mock.patch.dict(os.environ, OLLAMA_HOST=api.url))
        for options in (
            {"model": "own", "base_url": api.url},
            {"model": Server("own", api.url)},
            {"model": "ollama/own"},
        ):
            api.requests.clear()
            record = rightshape.extract(PROSE, schema=Bill, offline=True, single_reading=True, **options)
            self.assertEqual(record.value, BILL)
            self.assertEqual({(own["path"], own["model"]) for own in api.requests}, {("/v1/chat/completions", "own")})

    def test_as_the_upper_tier_with_a_key_and_prices(self):
        api = self.start_api()
        self.enterContext(unittest.mock.patch.dict(os.environ, OWN_KEY="sesame"))
        server = Server("big", api.url, api_key_env="OWN_KEY", prices=(2, 0))
        record = rightshape.extract(PROSE, schema=Bill, model="none", escalate_to=server)
        self.assertEqual((record.value, record.data["model"], record.data["cost_usd"]), (BILL, "big", 2))
        self.assertEqual([own["key"] for own in api.requests], ["Bearer sesame"])

    def test_what_cannot_be_used_is_refused(self):
        url = self.start_api().url
        for options in [
            {"base_url": url},
            {"model": "none", "base_url": url},
            {"model": Server("own", "not a URL")},
            {"model": Server("own", url, on_site=False), "offline": True},
        ]:
            with self.subTest(options), self.assertRaises(rightshape.ModelError):
                rightshape.Extractor(schema=Bill, **options)
        for prices in (1,), (1, -2), [1, 2]:
            self.assertRaises(rightshape.ModelError, Server, "own", url, prices=prices)


class Awaiting(Case):
    def test_calls_overlap_while_the_loop_goes_on(self):
        api = self.start_api()
        extractor = rightshape.Extractor(schema=Bill, **self.paid(api))

        async def main():
            await extractor.aextract(TEXT)
            api.is_open.clear()
            calls = asyncio.gather(*(extractor.aextract(bill(number)) for number in range(3)))
            while len(api.requests) < 4:
                await asyncio.sleep(0.01)
            api.is_open.set()
            return await calls

        self.assertEqual([record.value for record in asyncio.run(asyncio.wait_for(main(), 60))], [BILL] * 3)

    def test_validators_and_errors_come_through(self):
        record = asyncio.run(rightshape.aextract(TEXT.encode(), schema=Small, model="none"))
        self.assertEqual(record.violations[0].rule, "pydantic")
        with self.assertRaises(rightshape.InputError):
            asyncio.run(rightshape.aextract(self.folder / "gone.pdf", schema=Bill, model="none"))

    def test_cancelling_stops_the_batch_fails_nothing_and_frees_the_run(self):
        api = self.start_api()
        extractor, texts = rightshape.Extractor(schema=Bill, **self.paid(api)), [bill(number) for number in range(40)]

        async def values():
            return [record.value async for record in extractor.arun(texts, out=self.out)]

        async def main():
            api.is_open.clear()
            batch = asyncio.create_task(values())
            await asyncio.to_thread(api.is_asked.wait)
            batch.cancel()
            with self.assertRaises(asyncio.CancelledError):
                await batch
            self.assertEqual(self.out.read_text(), "")
            self.assertLess(len(api.requests), len(texts))
            api.is_open.set()
            return await values()

        self.assertEqual(asyncio.run(main()), [BILL] * 40)
