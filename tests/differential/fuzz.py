"""Generates small graphs, and judges what the engine makes of them. Called by CTest and by `./dev fuzz graphs`."""

import argparse
import multiprocessing
import os
import sys
import tempfile
from collections import Counter
from multiprocessing.connection import wait
from pathlib import Path

import numpy as np
import onnx
from graphs import make_case
from judges import Engine, Trial

LONGEST_SILENCE = 120  # seconds


def judge_seeds(program, seeds, pipe):
    np.seterr(all="ignore")
    # Files are synced as they are written, which costs nothing in memory.
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as folder:
        engine = Engine(program, Path(folder))
        for seed in seeds:
            trial = Trial(make_case(seed), engine, lambda stage, seed=seed: pipe.send((seed, stage)))
            trial.judge()
            pipe.send((seed, trial.tally, trial.findings))


class Job:
    """A process that judges some seeds. ONNX Runtime may take it down, and the rest then go to a new one."""

    def __init__(self, program, seeds):
        self.seeds, self.place = seeds, (seeds[0], "generating")
        self.pipe, theirs = multiprocessing.Pipe(duplex=False)
        self.process = multiprocessing.Process(target=judge_seeds, args=(program, seeds, theirs))
        self.process.start()
        theirs.close()


def judge_all(program, seeds, processes):
    """Yields each seed's tally and findings."""
    jobs = [Job(program, seeds[first::processes]) for first in range(min(processes, len(seeds)))]
    while jobs:
        ready = wait([job.pipe for job in jobs], LONGEST_SILENCE)
        for job in [job for job in jobs if job.pipe in ready or not ready]:
            if not ready:
                job.process.kill()
            try:
                message = job.pipe.recv()
            except EOFError:
                jobs.remove(job)
                job.process.join()
                if job.process.exitcode == 0:
                    continue
                seed, stage = job.place
                if stage == "reference":
                    yield seed, Counter({("graph", "beyond the judge"): 1}), []
                else:
                    yield seed, Counter(), [f"{stage}: the judge ended with status {job.process.exitcode}"]
                if rest := job.seeds[job.seeds.index(seed) + 1 :]:
                    jobs.append(Job(program, rest))
            else:
                if len(message) == 2:
                    job.place = message
                else:
                    job.place = message[0] + job.seeds.step, "generating"
                    yield message


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("worker", help="the program tensorloom-worker")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--keep", type=Path, help="a folder for the model and the inputs of each finding")
    args = parser.parse_args()

    total, failed = Counter(), 0
    for seed, tally, findings in judge_all(args.worker, range(args.first, args.first + args.count), args.jobs):
        total += tally
        failed += bool(findings)
        for finding in findings:
            print(f"seed {seed}, {finding}", flush=True)
        if findings and args.keep:
            case = make_case(seed)
            args.keep.mkdir(parents=True, exist_ok=True)
            onnx.save(case.model, args.keep / f"{seed}.onnx")
            for name, value in case.inputs.items():
                np.save(args.keep / f"{seed}_{name}.npy", value)
    for stage in sorted({stage for stage, _ in total}):
        print(
            f"{stage}: " + ", ".join(f"{count} {word}" for (own, word), count in sorted(total.items()) if own == stage)
        )
    print(f"{failed} of {args.count} graphs have findings")
    # A generator that no longer makes valid graphs would find nothing.
    return 1 if failed or total["graph", "judged"] < 0.8 * args.count else 0


if __name__ == "__main__":
    sys.exit(main())
