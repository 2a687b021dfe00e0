import json
import re
import tomllib

import pytest

from casewatch.cli.main import main
from casewatch.events.writing import write_log
from tests.support import audits
from tests.support.cases import batch_of
from tests.support.controls import standing_alerts
from tests.support.data import data_file
from tests.support.engines import case, traffic


@pytest.fixture
def config(tmp_path):
    return audits.write_config(tmp_path)


def run(capsys, *arguments, status=0):
    assert main(list(map(str, arguments))) == status
    out, err = capsys.readouterr()
    return [json.loads(line) for line in out.splitlines()], err


def breaches(verdicts):
    last = {verdict["case_id"]: verdict for verdict in verdicts}
    return {(case_id, one["rule"]) for case_id in last for one in last[case_id]["deviations"] if one["rule"]}


def found_by_both(capsys, log, config):
    scored, said = run(capsys, "score", log, "--config", config)
    alerts, _ = run(capsys, "replay", log, "--config", config, "--cases", cases := config.with_name("v.jsonl"))
    assert standing_alerts(alerts) == breaches(map(json.loads, cases.read_text().splitlines())) == breaches(scored)
    return scored, said


def purchase(case_id, approver="bob", amount=50, billed=None, invoice=None, payments=1):
    steps = [
        ("request", "ann"),
        ("approve", approver),
        ("order", "cy"),
        ("receive invoice", "di"),
        *[("pay", "ed")] * payments,
    ]
    values = [{"user": user, "vendor": "acme", "amount": amount} for _, user in steps]
    values[3] |= {"invoice": invoice or f"for {case_id}", "amount": billed or amount}
    return [(case_id, step, 60 * at + 30 * bool(invoice), values[at]) for at, (step, _) in enumerate(steps)]


def test_each_recipe_finds_its_breach_and_says_what_happened(capsys, config):
    events = [
        *purchase("good"),
        *purchase("own", approver="ann"),
        *purchase("large", amount=10_000),
        *purchase("padded", billed=50.01),
        *purchase("copy", invoice="for good"),
        *purchase("twice", payments=2),
        *[(case_id, "ER Sepsis Triage", 0) for case_id in ("quick", "slow")],
        *[("quick", "IV Antibiotics", 3600), ("slow", "IV Antibiotics", 3601), ("waiting", "ER Sepsis Triage", 3000)],
    ]
    write_log(batch_of(events), log := config.with_name("log.csv"))
    verdicts, said = found_by_both(capsys, log, config)
    assert {one["case_id"]: each["summary"] for one in verdicts for each in one["deviations"] if each["rule"]} == {
        "own": "'approve' had user 'ann', as 'request' did; rule 'four eyes' requires them to differ.",
        "large": "'order' was done with amount 10000 without 'director approves'; "
        "rule 'director above the limit' requires 'director approves' before it.",
        "padded": "'receive invoice' had amount 50.01, and 'order' had amount 50; "
        "rule 'invoice matches order' requires 'order' with the same vendor and amount before it.",
        "copy": "'receive invoice' had vendor 'acme' and invoice 'for good', as case 'good' did on "
        "2026-01-05 09:03:00 UTC; rule 'invoice used once' allows one case within 730 days.",
        "twice": "'pay' was repeated; rule 'paid once' allows it at most once.",
        "slow": "'IV Antibiotics' was not done by 2026-01-05 10:00:00 UTC; "
        "rule 'antibiotics in time' requires 'IV Antibiotics' within 1 hour after 'ER Sepsis Triage'.",
    }
    assert ["3", "1", "1", "1", "antibiotics", "in", "time"] in [line.split() for line in said.splitlines()]
    assert "the rule 'goods first' matches nothing: no event has the activity 'receive goods'" in said


def test_the_controls_find_in_purchases_what_pandas_finds(capsys, config):
    scored, _ = found_by_both(capsys, data_file("failures/purchases.csv.gz"), config)
    assert breaches(scored) == audits.purchase_breaches(audits.purchases())


def test_the_hour_for_antibiotics_finds_in_sepsis_what_pandas_finds(capsys, config):
    scored, _ = found_by_both(capsys, data_file("logs/Sepsis.xes.gz"), config)
    assert breaches(scored) == audits.sepsis_breaches(audits.sepsis())


def test_a_declare_file_is_a_model(capsys, tmp_path):
    lines = [
        "# Ours",
        "activity ask, nicely",
        "bind ask, nicely: user",
        "user: ann, bob",
        "n: integer between 1 and 5",
        "",
    ]
    lines += ["Precedence[ask, nicely, approve] | |different user |0,5,d", "absence2 [approve]"]
    (model := tmp_path / "rules.decl").write_text("\r\n".join(lines), "utf-8-sig")
    steps = [
        ("a", "ask, nicely", "ann"),
        ("a", "approve", "ann"),
        ("b", "ask, nicely", "ann"),
        *[("b", "approve", "bob")] * 2,
    ]
    write_log(
        batch_of([(*step[:2], at, {"user": step[2]}) for at, step in enumerate(steps)]), log := tmp_path / "log.csv"
    )
    verdicts, _ = run(capsys, "score", log, "--model", model)
    assert sorted((case_id, rule[:4]) for case_id, rule in breaches(verdicts)) == [("a", "Prec"), ("b", "abse")]
    model.write_text("\n".join([*lines, "Response[a, b] |__import__('os').getcwd() | |"]))
    assert "line 9, Response[a, b]" in run(capsys, "score", log, "--model", model, status=2)[1]


def test_discover_proposes_rules_that_hold_as_often_as_it_says(capsys, tmp_path):
    names = {"check": 'say "no" # \\', "approve": "prüfen\x7f"}
    events = [*traffic(400), *case("x", ("order", "check", "pay", "ship", "close"), start=2000)]
    write_log(batch_of([(one[0], names.get(one[1], one[1]), *one[2:]) for one in events]), log := tmp_path / "log.csv")
    run(capsys, "discover", log, "--miner", "split", "-o", proposed := tmp_path / "rules.toml")
    text = proposed.read_text("utf-8")
    assert {"activity": "pay", "after": names["approve"]} in tomllib.loads(text)["rules"]
    table = [line.split() for line in run(capsys, "score", log, "--config", proposed)[1].splitlines()]
    counted = [(row[1], str(int(row[1]) + int(row[2]))) for row in table if "".join(row[:4]).isdigit()]
    assert counted == re.findall(r"Held in (\d+) of (\d+) cases", text)
    assert ("400", "401") in counted
