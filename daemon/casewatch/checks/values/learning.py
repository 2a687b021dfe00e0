"""Finds the relations of a log: it gathers proposals, counts them on every case, and weighs those that hold."""

import numpy as np

from casewatch.arrays import Floats, Records, distinct
from casewatch.cases.traces import Traces
from casewatch.checks.confidence import Breaches, weigh
from casewatch.checks.fields import FieldProfile
from casewatch.checks.values.branches import propose_branches
from casewatch.checks.values.flat_log import FlatLog
from casewatch.checks.values.proposals import propose_relations
from casewatch.checks.values.relations import Walker
from casewatch.checks.values.tables import ENTRY, NO_TABLE, RULE, Relations


def learn_relations(traces: Traces, profile: FieldProfile, user: int | None) -> tuple[Relations, Floats, Breaches]:
    """The relations, and each rule's held-out score with its breaches in the traces."""
    log = FlatLog(traces, profile, user)
    proposals = sorted((*propose_relations(log), *propose_branches(log)), key=lambda one: one.activity)
    rules, tables = np.zeros(len(proposals), RULE), [np.zeros(0, ENTRY)]
    for name in ("kind", "activity", "column", "other", "source", "low", "high"):
        rules[name] = [getattr(one, name) for one in proposals]
    rules["table"] = NO_TABLE
    for at, one in enumerate(proposals):
        if one.entries is not None:
            rules["table"][at] = one.entries["table"] = at
            tables.append(one.entries)
    relations = Relations(log.columns, rules, np.concatenate(tables))

    outcome = Walker(relations).evaluate(traces)
    rules["applied"], rules["broken"] = outcome.applied, outcome.broken
    trials = np.maximum(outcome.applied, np.array([one.trials for one in proposals], np.int64))
    rules["score"], held_out = weigh(outcome._replace(applied=trials), rules["kind"].astype(np.int64), traces)
    kept = held_out > 0
    return _only(relations, rules[kept]), held_out[kept], outcome.breaches.of_rules(kept)


def _only(relations: Relations, rules: Records) -> Relations:
    """Without the columns and tables that those rules do not use, since each costs time or memory."""
    used = distinct(np.concatenate(([0], rules["column"], rules["source"])))
    rules["column"], rules["source"] = used.searchsorted(rules["column"]), used.searchsorted(rules["source"])
    entries = relations.entries[np.isin(relations.entries["table"], rules["table"])]
    return Relations(relations.columns[used[1:] - 1], rules, entries)
