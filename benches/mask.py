"""The Python packages of rightshape, llguidance and XGrammar on MaskBench, one thread each. See docs/speed.md.

pip install . numpy llguidance xgrammar
python3 benches/mask.py cases.jsonl.gz llama3-tokens.jsonl.gz --every 20
"""

import argparse
import gzip
import json
import multiprocessing
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy

END_OF_TEXT = 128_001
Tokens = list[bytes | None]
Session = tuple[Callable[[], Any], Callable[[int], bool]]
"""Fills the bitmask; takes a token."""
Compiler = Callable[[str], Callable[[], Session]]
Run = tuple[str, float, list[float]]
"""The outcome, the seconds to the first mask, and those of each mask."""


def rightshape(tokens: Tokens, bits: Any, any_order: bool) -> Compiler:
    from rightshape.mask import Grammar, Vocabulary

    vocabulary = Vocabulary(tokens, [END_OF_TEXT])

    def session(grammar: Any) -> Session:
        matcher = grammar.matcher(vocabulary)
        return lambda: matcher.fill_bitmask(bits), matcher.advance

    def compiler(schema: str) -> Callable[[], Session]:
        grammar = Grammar(schema, any_order=any_order)
        return lambda: session(grammar)

    return compiler


def llguidance(tokens: Tokens, bits: Any, _any_order: bool) -> Compiler:
    from llguidance import LLMatcher, LLTokenizer, TokenizerWrapper
    from llguidance.numpy import fill_next_token_bitmask

    single = {token: index for index, token in enumerate(tokens) if token and len(token) == 1}

    class Spelling:
        eos_token_id, bos_token_id = END_OF_TEXT, None

        def __init__(self) -> None:
            self.tokens = [token or f"<|{index}|>".encode() for index, token in enumerate(tokens)]
            self.special_token_ids = [index for index, token in enumerate(tokens) if token is None]

        def __call__(self, text: bytes) -> list[int]:
            return [single[bytes([byte])] for byte in text]

    tokenizer = LLTokenizer(TokenizerWrapper(Spelling()))

    def session(start: Any) -> Session:
        matcher = start.deep_copy()
        return lambda: fill_next_token_bitmask(matcher, bits), matcher.consume_token

    def compiler(schema: str) -> Callable[[], Session]:
        # Forcing would hold the instances to this tokenizer's own way of cutting them.
        grammar = {"grammars": [{"lark_grammar": '%llguidance {"no_forcing": true}\nstart: %json ' + schema}]}
        start = LLMatcher(tokenizer, json.dumps(grammar), log_level=0)
        if start.is_error():
            raise ValueError(start.get_error())
        return lambda: session(start)

    return compiler


def xgrammar(tokens: Tokens, bits: Any, _any_order: bool) -> Compiler:
    import torch
    from xgrammar import GrammarCompiler, GrammarMatcher, TokenizerInfo

    information = TokenizerInfo([token or b"" for token in tokens], stop_token_ids=[END_OF_TEXT])
    engine, tensor = GrammarCompiler(information, max_threads=1, cache_enabled=False), torch.from_numpy(bits)

    def session(grammar: Any) -> Session:
        matcher = GrammarMatcher(grammar)
        return lambda: matcher.fill_next_token_bitmask(tensor), matcher.accept_token

    def compiler(schema: str) -> Callable[[], Session]:
        grammar = engine.compile_json_schema(schema, any_whitespace=True, strict_mode=False)
        return lambda: session(grammar)

    return compiler


ENGINES = {engine.__name__: engine for engine in (rightshape, llguidance, xgrammar)}


def run_case(compiler: Compiler, bits: Any, case: dict[str, Any]) -> Run:
    schema, started = json.dumps(case["schema"]), time.perf_counter()
    try:
        start = compiler(schema)
        start()[0]()
    except Exception:  # noqa: BLE001
        return "refused", 0.0, []
    outcome, first, masks = "passing", time.perf_counter() - started, []
    words = memoryview(bits[0])
    for test in case.get("tests", []):
        fill, advance = start()
        for token in [*test["tokens"], END_OF_TEXT]:
            started = time.perf_counter()
            fill()
            is_taken = bool(words[token >> 5] >> (token & 31) & 1) and (token == END_OF_TEXT or advance(token))
            masks.append(time.perf_counter() - started)
            if not is_taken:
                break
        if is_taken and not test["valid"]:
            outcome = "invalid accepted"
        elif test["valid"] and not is_taken and outcome == "passing":
            outcome = "valid rejected"
    return outcome, first, masks


def serve(name: str, tokens: Tokens, any_order: bool, pipe: Any) -> None:
    bits = numpy.zeros((1, -(-len(tokens) // 32)), numpy.int32)
    compiler = ENGINES[name](tokens, bits, any_order)
    pipe.send("ready")
    while True:
        pipe.send(run_case(compiler, bits, pipe.recv()))


def run_engine(name: str, tokens: Tokens, cases: list[Any], arguments: argparse.Namespace) -> list[Run]:
    """In a process of its own, which is replaced when a schema crashes it or takes too long."""
    runs: list[Run] = []
    while len(runs) < len(cases):
        pipe, far_end = multiprocessing.Pipe()
        worker = multiprocessing.Process(target=serve, args=(name, tokens, arguments.any_order, far_end))
        worker.start()
        far_end.close()
        pipe.recv()
        try:
            for case in cases[len(runs) :]:
                pipe.send(case)
                if not pipe.poll(arguments.seconds):
                    runs.append(("timed out", 0.0, []))
                    break
                runs.append(pipe.recv())
        except EOFError:
            runs.append(("crashed", 0.0, []))
        worker.kill()
    return runs


def spread(seconds: list[float]) -> str:
    micros = numpy.array(seconds) * 1e6
    return " / ".join(f"{value:.1f}" for value in (micros.mean(), *numpy.percentile(micros, [50, 99]), micros.max()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases")
    parser.add_argument("tokens")
    parser.add_argument("--engines", default=",".join(ENGINES))
    parser.add_argument("--every", type=int, default=1, help="run only every Nth schema")
    parser.add_argument("--any-order", action="store_true", help="let rightshape take keys in any order")
    parser.add_argument("--seconds", type=float, default=10, help="the most for one schema")
    arguments = parser.parse_args()
    with gzip.open(arguments.tokens) as lines:
        tokens = [None if (text := json.loads(line)) is None else bytes.fromhex(text) for line in lines]
    with gzip.open(arguments.cases) as lines:
        cases = [json.loads(line) for index, line in enumerate(lines) if index % arguments.every == 0]

    results = {name: run_engine(name, tokens, cases, arguments) for name in arguments.engines.split(",")}
    timed = [index for index in range(len(cases)) if all(runs[index][0] == "passing" for runs in results.values())]
    for name, runs in results.items():
        print(name, dict(Counter(outcome for outcome, _, _ in runs)))
        print("  mask, µs (mean / p50 / p99 / max):      ", spread([own for index in timed for own in runs[index][2]]))
        print("  first mask, µs (mean / p50 / p99 / max):", spread([runs[index][1] for index in timed]))
    print(f"timed: the {len(timed)} of {len(cases)} schemas that every engine passes")


if __name__ == "__main__":
    main()
