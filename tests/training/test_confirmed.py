from casewatch.cases.whole_log import traces_of
from casewatch.settings import Settings
from casewatch.training.confirmed import teachable
from casewatch.training.learning import train
from casewatch.verdicts.judge import assess
from casewatch.verdicts.triage import Triage, answer_to, changed
from tests.support.engines import STEPS, case, in_order, orders_model, traffic, watching

UNPAID = tuple(step for step in STEPS if step != "pay")


def test_a_confirmed_fault_is_not_learned_however_common_it_becomes():
    settings, triage, first = Settings(), Triage(), case("first", UNPAID)
    alert = watching(cases__reorder_grace=0).process(in_order(first)).alerts[0]
    triage.add(changed(answer_to(alert), "confirmed", "ann", 0, ""))
    unpaid = [event for n in range(100) for event in case(f"unpaid{n}", UNPAID, start=4500 * n)]
    window = traces_of(in_order(traffic(300, every=1500), first, unpaid, case("odd", STEPS[::-1])), settings)

    def alerts_on_it(model):
        return assess(model, traces_of(in_order(case("next", UNPAID)), settings), settings).log_odds[0] > 0

    kept = teachable(window, orders_model(), triage, settings)
    assert set(window.take(~kept).case_ids) == {"first", *(f"unpaid{n}" for n in range(100))}
    assert alerts_on_it(train(window.take(kept), settings))
    assert not alerts_on_it(train(window, settings))

    rare = traces_of(in_order(traffic(150, every=1500), first, unpaid[: 2 * len(UNPAID)]), settings)
    assert teachable(rare, orders_model(), triage, settings).all()
    assert alerts_on_it(train(rare, settings))
