"""Blind trials on simulated clusters. docs/accuracy.md has the method."""

import argparse
import gc
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from accuracy import healthy, table
from accuracy.burn_ins import draw_burn_in, play_burn_in
from accuracy.scene import place_in_cycle
from accuracy.scoring import score
from accuracy.sequences import draw_sequence, play_sequence
from accuracy.slow_jobs import play_triage
from accuracy.trial import draw, draw_small_fleet, examine

# Of each 200 trials, these many of the smallest are drawn in another way.
_SMALL_FLEETS, _SEQUENCES = 20, 30
_BURN_INS, _TRIAGES = range(148, 160), range(142, 148)
_FLEETS_PER_COLLECTION = 5


def play(seed, number):
    """A trial, the report that is scored, and its score."""
    place = place_in_cycle(number)
    if place in _TRIAGES:
        return play_triage(seed, number)
    if place in _BURN_INS:
        trial = draw_burn_in(seed, number)
        return trial, *play_burn_in(trial)
    trial = (draw_small_fleet if place < _SMALL_FLEETS else draw)(seed, number)
    # A few of the small fleets get a sequence too.
    if place in range(_SMALL_FLEETS - 5, _SMALL_FLEETS - 5 + _SEQUENCES):
        trial, sequence = draw_sequence(seed, number, trial)
        return trial, *play_sequence(trial, sequence)
    report = examine(trial)
    return trial, report, score(report, trial.truths)


def play_healthy(seed, number):
    trial = healthy.draw_healthy(seed, number)
    report = examine(trial)
    return trial, report, score(report, [])


def _without_collecting():
    # A trial's objects live until its end, so looking for garbage before then is wasted.
    gc.collect()
    gc.disable()


def run(seed, number):
    _without_collecting()
    return play(seed, number)[-1]


def run_healthy(seed, number):
    if number % _FLEETS_PER_COLLECTION == 0:
        _without_collecting()
    trial, report, _ = play_healthy(seed, number)
    return healthy.result_of(trial.scene, report)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--healthy", type=int, help="run this many small fleets without a fault instead")
    parser.add_argument("--trial", type=int, help="run only this one, and print it in full")
    parser.add_argument("--processes", type=int, default=min(os.cpu_count() or 1, 4))
    given = parser.parse_args()
    if any(count is not None and count < 1 for count in (given.trials, given.healthy, given.processes)):
        parser.error("--trials, --healthy and --processes must be at least 1")
    if given.trial is not None:
        print(table.describe(*(play_healthy if given.healthy else play)(given.seed, given.trial)))
        return
    one, render = (run_healthy, healthy.render) if given.healthy else (run, table.render)
    with ProcessPoolExecutor(given.processes) as pool:
        print(render(list(pool.map(partial(one, given.seed), range(given.healthy or given.trials)))))


if __name__ == "__main__":
    main()
