from random import Random

from casewatch.process.net import PetriNet, Transition
from casewatch.process.quality import measured
from casewatch.training import learning
from casewatch.training.challenge import Challenge, decide
from tests.support.cases import settings_with, traces_from


def test_a_challenger_with_a_worse_graph_keeps_the_graph_in_use(monkeypatch):
    window, settings = traces_from(Random(0).choices(["abcd", "acbd"], k=300)), settings_with()
    challenge = Challenge(window, 200, learning.train(traces_from(["abcd", "abcd", "acbd"] * 30), settings), settings)
    assert decide(challenge).model is not None
    anything = PetriNet(1, tuple(Transition(name, (0,), (0,)) for name in "abcd"), (0,), (0,))
    monkeypatch.setattr(learning, "mine", lambda traces, *_: measured(anything, "csa", traces))
    decision = decide(challenge)
    assert decision.model.graph.net == challenge.incumbent.graph.net and decision.model.cases > 200
    assert "graph did worse" in decision.detail
