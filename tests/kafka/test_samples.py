from casewatch.cases.whole_log import traces_of
from casewatch.kafka.clients import RECORD_BYTES
from casewatch.kafka.outbox import Outbox
from casewatch.kafka.samples import Sampler, read_sample
from casewatch.kafka.topics import Topics
from casewatch.settings import Settings
from casewatch.simulation.simulator import simulate


def sampled(cases, woken=()):
    outbox, traces = Outbox(Topics.of("p"), False), traces_of(simulate(cases)[0], Settings())
    Sampler(Settings(), outbox).offer([traces], list(woken))
    records = [value for _, value in outbox.records["p.samples", 0]]
    assert max(map(len, records)) <= RECORD_BYTES
    return traces, list(map(read_sample, records))


def test_light_traffic_reaches_the_leader_whole():
    traces, (cases, woken) = sampled(50, ["c1"])
    assert [cases.closed.names(case) for case in range(50)] == [traces.names(case) for case in range(50)]
    assert woken.woken == ["c1"]


def test_a_flood_is_cut_to_what_the_leader_needs_in_records_that_fit():
    _, samples = sampled(70_000, (f"case-{number:012}" for number in range(100_000)))
    assert 2 * Settings().model.window_cases < sum(len(sample.closed) for sample in samples) < 30_000
    assert sum(len(sample.woken) for sample in samples) == 100_000
