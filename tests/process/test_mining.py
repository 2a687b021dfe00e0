from dataclasses import replace
from itertools import count, islice
from random import Random

import numpy as np
import pytest

from casewatch.cases.traces import MISSING_END, MISSING_START
from casewatch.cases.vocabulary import index_of
from casewatch.errors import CasewatchError
from casewatch.process.comparison import differences
from casewatch.process.concurrency import concurrent_activities
from casewatch.process.firing import explore
from casewatch.process.formats.diagram import Diagram, Flow, Node
from casewatch.process.miners import split
from casewatch.process.miners.annealing.blocks import BlockMiner
from casewatch.process.mining import graph_of_declared, mine
from casewatch.process.quality import measured
from tests.support.cases import settings_with, traces_from
from tests.support.nets import REQUESTS, complete_traces, event_log, random_net, random_run, requests_log


def mined(traces, previous=None, **options):
    return mine(traces, settings_with(**{f"discovery__{key}": value for key, value in options.items()}), previous)


def noisy(cases, seed, share=0.1):
    random, result = Random(seed), []
    for case in map(list, cases):
        if random.random() < share:
            case.insert(random.randrange(len(case)), case.pop(random.randrange(len(case))))
        result.append(case)
    return result


@pytest.mark.parametrize("miner", ["sa", "csa"])
def test_annealing_finds_choice_concurrency_and_a_loop_from_a_random_start(miner):
    graph = mined(traces_from(requests_log()), miner=miner, start="random", effort=8, time_limit=250)
    assert complete_traces(graph.net, 13) == complete_traces(REQUESTS, 13)
    assert (graph.miner, graph.fitting, graph.notes) == (miner, 1, ())


def test_a_rare_branch_of_a_clean_process_is_kept():
    graph = mined(traces_from(["abd"] * 500 + ["ebd"] * 300 + ["ecd"] * 5 + ["efbd"] * 50))
    assert graph.fitness == 1


def test_a_skip_is_kept_if_it_is_steady_and_left_out_if_it_is_rare():
    for skips, traces in ((60, {"abcdef", "abcde"}), (6, {"abcdef"})):
        assert complete_traces(mined(traces_from(["abcdef"] * 2000 + ["abcde"] * skips)).net) == traces


def test_nested_blocks_of_many_activities_are_found_in_a_dirty_log():
    random, names = Random(4), [f"s{number}" for number in range(40)]
    truth = random_net(random, 40, names)
    cases = list(islice(filter(None, (random_run(truth, random) for _ in count())), 1400))
    graph = mined(traces_from(noisy(cases[:1000], 0)))
    assert concurrent_activities(truth, index_of(names)).sum() > 100
    assert measured(graph.net, "csa", traces_from(cases[1000:])).fitting > 0.95
    faulty = traces_from(noisy(cases[1000:], 1, share=1))
    refused = [1 - measured(net, "declared", faulty).fitting for net in (graph.net, truth)]
    assert refused[0] > 0.85 * refused[1] > 0.2


def test_a_refresh_goes_on_from_the_blocks_of_the_model_in_use(monkeypatch):
    traces = traces_from(requests_log())
    first = mined(traces)
    monkeypatch.setattr(BlockMiner, "mine", lambda *_: None)
    first, weak = replace(first, miner="sa"), {"effort": 1e-9, "generations": 1}
    assert complete_traces(mined(traces, first, **weak).net) == complete_traces(REQUESTS)
    assert complete_traces(mined(traces, **weak).net) != complete_traces(REQUESTS)


def test_noise_is_left_out():
    graph = mined(traces_from(noisy(["abcde", "abfde"] * 300, 1)))
    assert complete_traces(graph.net) == {"abcde", "abfde"}


def test_a_seed_gives_one_model_whatever_the_codes_and_another_seed_searches_differently():
    traces = traces_from(noisy(requests_log(), 2, 0.6))
    histories = [[], [], []]
    for history, cases, seed in zip(histories, (traces, traces.compacted(), traces), (5, 5, 6), strict=True):
        mine(cases, settings_with(discovery__seed=seed, discovery__effort=0.1), report=history.append)
    assert histories[0] == histories[1] != histories[2]
    assert len(histories[0]) == 400
    assert [step.best for step in histories[0]] == sorted(step.best for step in histories[0])


def test_a_refresh_keeps_the_model_in_use_until_the_process_changes():
    first = mined(traces_from(noisy(requests_log(), 3)))
    assert mined(traces_from(noisy(requests_log(), 4)), first, seed=9).net == first.net
    assert complete_traces(mined(traces_from(["axh"] * 200), first).net) == {"axh"}


def test_cases_without_a_head_or_a_tail_do_not_bend_the_graph():
    traces = traces_from(["abcd"] * 30 + ["cd"] * 60 + ["ab"] * 60)
    flags = np.repeat(np.array([0, MISSING_START, MISSING_END], np.uint8), (30, 60, 60))
    graph = mined(replace(traces, flags=flags))
    assert complete_traces(graph.net) == {"abcd"}
    assert (graph.fitness, graph.precision) == (1, 1)


@pytest.mark.parametrize("flag", [0, MISSING_START, MISSING_END, MISSING_START | MISSING_END])
@pytest.mark.parametrize("cases", [["a"], ["aaaa", "a"], ["ab", "ba", "c"], ["ab" * 3000]])
@pytest.mark.parametrize("objective", ["balanced", "paper"])
def test_any_log_gives_a_sound_net_with_a_step_in_it(cases, flag, objective):
    traces = traces_from(cases)
    graph = mined(replace(traces, flags=traces.flags | np.uint8(flag)), effort=0.02, objective=objective)
    assert explore(graph.net).flaw() is None
    assert graph.net.activities()
    assert graph.fitness > 0


def test_a_log_in_which_nothing_recurs_still_gives_a_model():
    graph = mined(traces_from([[f"step {case} {n}" for n in range(5)] for case in range(600)]), effort=0.05)
    assert explore(graph.net).flaw() is None
    assert graph.net.activities()


def test_no_cases_is_an_error():
    with pytest.raises(CasewatchError, match="no cases"):
        mined(traces_from(["a"]).take(np.zeros(0, np.int64)))


def test_at_the_time_limit_annealing_gives_its_best_so_far_and_says_so():
    graph = mined(traces_from(["abc"] * 5), effort=10_000, time_limit=0.2)
    assert complete_traces(graph.net) == {"abc"}
    assert "time_limit" in graph.notes[0]


def test_split_miners_net_has_the_traces_that_pm4py_gives_it():
    import pm4py

    cases = ["abcd", "acbd", "aeed", "aed"] * 10
    graph = mined(traces_from(cases), miner="split", time_limit=200)
    assert (graph.miner, graph.notes, graph.fitness) == ("split", (), 1)
    theirs = pm4py.convert_to_petri_net(pm4py.discover_bpmn_split_miner(event_log(cases)))
    assert complete_traces(graph.net) == complete_traces(theirs)


def test_annealing_stands_in_when_split_miner_runs_out_of_time():
    graph = mined(traces_from(["abc"] * 5), miner="split", time_limit=0.05)
    assert (graph.miner, complete_traces(graph.net)) == ("csa", {"abc"})
    assert "ran out of time" in graph.notes[0]


def forked(join):
    nodes = [Node("start", ""), Node("and", ""), Node("task", "", "a"), Node("task", "", "b"), Node(join, "")]
    return Diagram(
        [*nodes, Node("end", "")], [Flow(*pair) for pair in [(0, 1), (1, 2), (1, 3), (2, 4), (3, 4), (4, 5)]]
    )


def test_annealing_stands_in_for_an_unsound_split_miner_net(monkeypatch):
    monkeypatch.setattr(split, "_diagram", lambda *_: forked("xor"))
    graph = mined(traces_from(["ab"] * 5), miner="split")
    assert (graph.miner, complete_traces(graph.net)) == ("csa", {"ab"})
    assert "not sound" in graph.notes[0]


def test_annealing_can_start_from_split_miners_net(monkeypatch):
    monkeypatch.setattr(split, "_diagram", lambda *_: forked("and"))
    assert complete_traces(mined(traces_from(["ab"] * 5), start="split", effort=1e-9, generations=1).net) == {
        "ab",
        "ba",
    }


def test_differences_are_told_with_examples():
    old, new = mined(traces_from(["abd", "acd"] * 9)), mined(traces_from(["abd", "abxd", "ab"] * 9))
    assert differences(old, new) == [
        "'x' is new.",
        "'c' is gone.",
        "A case can now end with 'b'.",
        "'x' can now come straight after 'b'.",
        "'d' can now come straight after 'x'.",
        "For example, this case now fits: a → b.",
        "For example, this case no longer fits: a → c → d.",
    ]


def test_nets_of_another_shape_with_the_same_traces_do_not_differ():
    from casewatch.process.automaton import followed

    traces = traces_from(["abdeg"])
    assert (
        differences(graph_of_declared(REQUESTS, traces), graph_of_declared(followed(REQUESTS).as_net(), traces)) == []
    )
