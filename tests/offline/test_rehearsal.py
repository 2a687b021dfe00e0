import numba

from casewatch.checks.sequence.repairing import weigh
from casewatch.offline import rehearsal


def test_a_rehearsal_reaches_the_search_for_repairs():
    rehearsal.rehearse(None)
    assert weigh.signatures


def test_only_the_first_compilation_starts_a_child_and_says_so(monkeypatch, caplog):
    children = []

    class Child:
        def __init__(self, *_, **__):
            children.append("started")

        def close(self):
            children.append("closed")

    monkeypatch.setattr(rehearsal, "Child", Child)
    monkeypatch.setattr(rehearsal.os, "cpu_count", lambda: 2)
    with caplog.at_level("INFO", "casewatch"), rehearsal.rehearsing():
        assert not children
        for function in (lambda: 1, lambda: 2):
            numba.njit(function)()
    assert children == ["started", "closed"]
    assert caplog.text.count("compiling for this machine") == 1
