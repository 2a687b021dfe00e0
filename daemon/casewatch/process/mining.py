"""Mines the process graph with the miner that the settings name, and stands in for a miner that fails."""

import time
from dataclasses import replace

import numpy as np
from msgspec import structs

from casewatch.cases.traces import MISSING_END, MISSING_START, Traces
from casewatch.errors import CasewatchError
from casewatch.process.miners.annealing.miner import cloud_annealing, simulated_annealing
from casewatch.process.miners.contract import Job, Miner, Report
from casewatch.process.miners.split import split_miner
from casewatch.process.net import PetriNet, ProcessGraph
from casewatch.process.quality import gain, measured
from casewatch.process.variants import Variants, variants_of
from casewatch.settings import Settings

MINERS: dict[str, Miner] = {"split": split_miner, "sa": simulated_annealing, "csa": cloud_annealing}
THOROUGH_EFFORT = 14.0

_STAND_IN = "csa"
_MOST_ACTIVITIES = 500
_WORTH_A_CHANGE = 0.002  # of the cases. A smaller gain over the model in use is the luck of the window


def mine(
    traces: Traces, settings: Settings, previous: ProcessGraph | None = None, report: Report | None = None
) -> ProcessGraph:
    """Always a sound net. Its notes say what went other than planned."""
    if not len(traces):
        raise CasewatchError("there are no cases to learn from")
    options, notes = settings.discovery, []
    deadline = time.monotonic() + options.time_limit
    activities, log = variants_of(traces, _MOST_ACTIVITIES)
    in_use = previous if options.start == "auto" else None
    job = Job(activities, _with_ends(log), options, deadline, in_use.net if in_use else None, report)
    if options.start == "split" and options.miner != "split":
        try:
            job = replace(job, start=MINERS["split"](job).net)
        except CasewatchError as error:
            notes.append(f"Split Miner gave no usable model, because {error}; annealing began from the log's blocks")
    miner: str = options.miner
    try:
        mined = MINERS[miner](job)
    except CasewatchError as error:
        notes.append(f"the miner '{miner}' gave no usable model, because {error}; CSA stood in for it")
        job = replace(job, settings=structs.replace(options, start="auto", objective="balanced"))
        mined = MINERS[miner := _STAND_IN](job)
    net = mined.net
    if in_use and in_use.net != net and in_use.miner == miner != "split" and job.settings.objective == "balanced":
        net = in_use.net if _still_serves(in_use.net, net, job) else net
    return replace(measured(net, miner, traces), notes=(*notes, *mined.notes))


def graph_of_declared(net: PetriNet, traces: Traces) -> ProcessGraph:
    return measured(net, "declared", traces)


def _with_ends(log: Variants) -> Variants:
    """A graph needs a beginning and an end. If no case shows one, those that were seen are the best that there are."""
    return log._replace(flags=log.flags & ~np.bitwise_and.reduce(log.flags & np.uint8(MISSING_START | MISSING_END)))


def _still_serves(old: PetriNet, new: PetriNet, job: Job) -> bool:
    """Whether it has the same activities, and does about as well."""
    return old.activities() == new.activities() and gain(old, new, job.activities, job.log).mean < _WORTH_A_CHANGE
