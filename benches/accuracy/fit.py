#!/usr/bin/env python3
"""Fits the arbiter's weights to the hearings that `--study` wrote. It needs NumPy and SciPy.

Writes the weights, and for each set those fitted without it. Prints how each set fares under the latter.
"""

import argparse
import json
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_matrix

Row = dict[str, Any]
Array = Any

# The variance of each context's prior. Weights in the narrower contexts only correct those in `all`.
VARIANCES = {"all": 1.5, "code": 1.0, "drafted": 0.1, "pointed": 0.1, "taught": 1.0}
KIND_VARIANCE = 0.05
# Each set counts as at most so many fields for each way of reading, so that no large set decides alone.
MOST_FIELDS = 300
# Photographs of the same receipts are left out with them.
FAMILIES = {"sroie-photo": "sroie"}
# These can only speak for a value. Left free, they cancel features that go with them in the sets, but not elsewhere.
NEVER_AGAINST = {"captions", "captions_likely", "captions_plain", "captions_firm", "captions_sure", "learned_best"}
CAUTIONS = [step / 20 for step in range(11)]
ACCEPTED = 0.75
BINS = [0.0, 0.25, 0.5, 0.75, 0.85, 0.95, 0.99, 1.0]


@dataclass
class Hearings:
    """One matrix row for each outcome: a candidate, or that none is right."""

    rows: list[Row]
    names: list[tuple[str, str]]
    features: csr_matrix
    starts: Array
    is_right: Array


def stage_of(row: Row) -> str:
    return row["hearing"]["contexts"][1][0]


def way_of(row: Row) -> str:
    return f"{stage_of(row)}, examples" if row["examples"] else stage_of(row)


def family_of(row: Row) -> str:
    name: str = row["set"]
    return FAMILIES.get(name, name)


def load(paths: list[Path]) -> Hearings:
    rows = [json.loads(line) for path in paths for line in path.read_text(encoding="utf-8").splitlines()]
    columns: dict[tuple[str, str], int] = {}
    values, indices, ends, starts = [], [], [0], []
    is_right: list[bool] = []
    for row in rows:
        hearing = row["hearing"]
        starts.append(len(is_right))
        is_right += row["right"] + [not any(row["right"])]
        for features in [features for _, features in hearing["candidates"]] + [hearing["otherwise"]]:
            for context, strength in hearing["contexts"]:
                for name, size in features:
                    indices.append(columns.setdefault((context, name), len(columns)))
                    values.append(strength * size)
            ends.append(len(values))
    return Hearings(rows, list(columns), csr_matrix((values, indices, ends)), np.array(starts), np.array(is_right))


def probabilities(hearings: Hearings, scores: Array) -> Array:
    odds = np.exp(np.clip(scores, -50, 50))
    sizes = np.diff(hearings.starts, append=len(odds))
    return odds / np.repeat(np.add.reduceat(odds, hearings.starts), sizes)


def importance_of(hearings: Hearings, left_out: str | None) -> Array:
    counts = Counter((row["set"], way_of(row)) for row in hearings.rows)
    shares = [min(1.0, MOST_FIELDS / counts[row["set"], way_of(row)]) for row in hearings.rows]
    return np.array(shares) * [family_of(row) != left_out for row in hearings.rows]


def fit(hearings: Hearings, left_out: str | None) -> Array:
    importance = importance_of(hearings, left_out)
    precision = np.array([1 / VARIANCES.get(context, KIND_VARIANCE) for context, _ in hearings.names])
    sizes = np.diff(hearings.starts, append=len(hearings.is_right))

    def loss(weights: Array) -> tuple[float, Array]:
        all_outcomes = probabilities(hearings, hearings.features @ weights)
        right = np.add.reduceat(all_outcomes * hearings.is_right, hearings.starts)
        residual = all_outcomes - all_outcomes * hearings.is_right / np.repeat(right, sizes)
        gradient = hearings.features.T @ (residual * np.repeat(importance, sizes)) + precision * weights
        return -importance @ np.log(right) + precision @ weights**2 / 2, gradient

    bounds = [(0 if name in NEVER_AGAINST else None, None) for _, name in hearings.names]
    return minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, options={"ftol": 1e-6}).x


def fit_caution(hearings: Hearings, scores: Array, left_out: str | None) -> dict[str, float]:
    """For each stage, the share to take off `scores`, which each set got from weights that were fitted without it."""
    importance, stages = importance_of(hearings, left_out), np.array([stage_of(row) for row in hearings.rows])
    outcomes = [probabilities(hearings, scores * (1 - caution)) for caution in CAUTIONS]
    fits = np.log([np.add.reduceat(own * hearings.is_right, hearings.starts) for own in outcomes]) * importance
    return {stage: CAUTIONS[fits[:, stages == stage].sum(axis=1).argmax()] for stage in set(stages)}


def as_toml(hearings: Hearings, weights: Array, cautions: dict[str, float]) -> str:
    lines, last = ["# Written by benches/accuracy/fit.py. src/read/fields/features.rs computes the features."], ""
    named = list(zip(hearings.names, weights)) + [((stage, "caution"), own) for stage, own in cautions.items()]
    for (context, name), weight in sorted(named):
        if abs(weight) >= 0.005:
            lines += [f"\n[{context}]"] * (context != last) + [f"{name} = {weight:.2f}"]
            last = context
    return "\n".join(lines) + "\n"


def best_of(hearings: Hearings, index: int, outcomes: Array) -> tuple[float, bool]:
    """The probability of a field's best candidate, and whether that is right."""
    right = hearings.rows[index]["right"]
    own = outcomes[hearings.starts[index] :][: len(right)]
    return (float(own.max()), right[own.argmax()]) if right else (0.0, False)


def report(rows: list[Row], verdicts: list[tuple[float, bool]]) -> None:
    print("| Set | Heard | Fields | Right | Not in doubt | Wrong of those |\n|---|---|---|---|---|---|")
    for name, way in sorted({(row["set"], way_of(row)) for row in rows}):
        own = [verdict for row, verdict in zip(rows, verdicts) if (row["set"], way_of(row)) == (name, way)]
        sure = [is_right for probability, is_right in own if probability >= ACCEPTED]
        right, wrong = sum(is_right for _, is_right in own) / len(own), sure.count(False) / max(1, len(sure))
        print(f"| {name} | {way} | {len(own)} | {right:.1%} | {len(sure) / len(own):.0%} | {wrong:.1%} |")

    ways = sorted({way_of(row) for row in rows})
    print(f"\n| Confidence | {' | '.join(ways)} |\n|---|{'---|' * len(ways)}")
    for low, high in pairwise(BINS):
        inside = [(way_of(row), right) for row, (own, right) in zip(rows, verdicts) if low < own <= high]
        cells = [[right for own, right in inside if own == way] for way in ways]
        print(f"| {low} to {high} | " + " | ".join(f"{np.mean(c):.0%} of {len(c)}" if c else "" for c in cells) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("hearings", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, default=Path("grammars/arbiter.toml"))
    parser.add_argument("--left-out", type=Path, default=Path("target/left-out"))
    args = parser.parse_args()

    hearings = load(args.hearings)
    sizes = np.diff(hearings.starts, append=len(hearings.is_right))
    sets = np.repeat([row["set"] for row in hearings.rows], sizes)
    without = {name: fit(hearings, FAMILIES.get(name, name)) for name in set(sets)}
    scores = sum((hearings.features @ weights) * (sets == name) for name, weights in without.items())
    shipped = as_toml(hearings, fit(hearings, None), fit_caution(hearings, scores, None))
    args.out.write_text(shipped, encoding="utf-8")

    args.left_out.mkdir(parents=True, exist_ok=True)
    outcomes = {}
    for name, weights in without.items():
        cautions = fit_caution(hearings, scores, FAMILIES.get(name, name))
        (args.left_out / f"{name}.toml").write_text(as_toml(hearings, weights, cautions), encoding="utf-8")
        sharpness = np.repeat([1 - cautions[stage_of(row)] for row in hearings.rows], sizes)
        outcomes[name] = probabilities(hearings, scores * sharpness)
    report(hearings.rows, [best_of(hearings, index, outcomes[row["set"]]) for index, row in enumerate(hearings.rows)])


if __name__ == "__main__":
    main()
