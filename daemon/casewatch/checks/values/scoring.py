"""The extreme numbers and the relations behind the contract of a check."""

from dataclasses import replace

import numpy as np

from casewatch.arrays import Bools, Flags, Floats
from casewatch.cases.traces import Steps, Traces
from casewatch.cases.vocabulary import Vocabulary
from casewatch.checks.confidence import FEWEST_CASES, THRESHOLD, Breaches
from casewatch.checks.consistency.profile import user_field
from casewatch.checks.contract import WHOLE_CASE, Check, Context, Deviation, Findings, Learned, TrainingSet
from casewatch.checks.values.extremes import EXTREME, explain_extremes, learn_extremes, outside
from casewatch.checks.values.learning import learn_relations
from casewatch.checks.values.relations import Walker
from casewatch.checks.values.sentences import explain
from casewatch.checks.values.tables import END, KNOWN, WITHIN, Relations, ValueTables
from casewatch.settings import Settings
from casewatch.settings.rules import EVERY_ACTIVITY


class ValuesCheck(Check[ValueTables]):
    name = "values"
    section_type = ValueTables
    threshold = THRESHOLD

    def __init__(self, section: ValueTables, context: Context) -> None:
        super().__init__(section, context)
        relations = section.relations
        self._scores = relations.rules["score"] * _in_force(relations, context.vocabulary, context.settings)
        watched = relations.rules[(self._scores > THRESHOLD) & (relations.rules["activity"] != END)]
        self._walker = Walker(relations)
        self._watcher = Walker(replace(relations, rules=watched)) if len(watched) else None

    @classmethod
    def learn(cls, training: TrainingSet, previous: ValueTables | None) -> Learned[ValueTables]:
        traces, profile = training.traces, training.fields
        tables = learn_extremes(traces, profile)
        if len(traces) < FEWEST_CASES:
            return Learned(tables)
        user = user_field(traces.vocabulary.fields, training.settings)
        relations, held_out, breaches = learn_relations(traces, profile, user)
        tables = replace(tables, relations=relations)
        held_out = held_out * _in_force(relations, traces.vocabulary, training.settings)
        return Learned(tables, _findings(tables, held_out, traces, breaches))

    def screen(self, steps: Steps) -> Flags:
        levels = np.asarray(outside(self.section, steps.numbers).any(axis=1), np.uint8)
        if self._watcher:
            levels[self._watcher.screen(steps)] = WHOLE_CASE
        return levels

    def judge(self, traces: Traces) -> Findings:
        return _findings(self.section, self._scores, traces, self._walker.evaluate(traces).breaches)


def _findings(tables: ValueTables, scores: Floats, traces: Traces, breaches: Breaches) -> Findings:
    related = breaches.strongest(scores, len(traces))
    extreme = np.zeros(len(traces))
    extreme[np.searchsorted(traces.offsets, np.nonzero(outside(tables, traces.numbers))[0], "right") - 1] = EXTREME

    def deviations(case: int) -> list[Deviation]:
        found = explain_extremes(tables, traces, case) if extreme[case] else []
        if related[case] > (THRESHOLD if found else 0):
            told = {one.field for one in found}
            found += [one for one in explain(tables.relations, scores, traces, breaches, case) if one.field not in told]
        return sorted(found, key=lambda one: -one.score)

    return Findings(np.maximum(related, extreme), deviations)


def _in_force(relations: Relations, vocabulary: Vocabulary, settings: Settings) -> Bools:
    """By rule. A user may turn durations off, and the values that a user allows replace those that were seen."""
    rules = relations.rules
    in_force: Bools = (rules["kind"] != WITHIN) | settings.timing.durations
    declared = {(rule.activity, name) for rule in settings.rules for name in (*rule.allow, *rule.range)}
    for at in np.flatnonzero(rules["kind"] == KNOWN).tolist() if declared else ():
        name = vocabulary.fields[relations.field_of(rules["column"][at])]
        in_force[at] = declared.isdisjoint(
            [(EVERY_ACTIVITY, name), (vocabulary.activities[rules["activity"][at]], name)]
        )
    return in_force
