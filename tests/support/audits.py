"""The recipes of docs/rules.md, and what plain pandas queries find for them in the public logs."""

import gzip
import re
from xml.etree import ElementTree

import pandas as pd

from casewatch.model.file import write_model
from casewatch.settings import Settings
from casewatch.training.learning import train
from tests.support.cases import traces_from
from tests.support.data import ROOT, data_file

RECIPES = re.search(r"```toml\n(.*?)```", (ROOT / "docs" / "rules.md").read_text(), re.DOTALL)[1]
FURTHER_RULES = """
[[rules]]
name = "pay on time"
activity = "receive invoice"
followed_by = "pay"
within = "40d"

[[rules]]
name = "goods first"
activity = "receive goods"
not_after = "pay"

[[rules]]
name = "approved"
activity = "order"
after = "approve"
"""


def write_config(folder):
    """The rules, with a fixed model that has learned too little to object to anything."""
    write_model(train(traces_from(["ab"]), Settings()), model := folder / "blank.json")
    fixed = f"model = {{ path = '{model}', refresh = false }}\nincidents = {{ enabled = false }}\n"
    (path := folder / "casewatch.toml").write_text(fixed + RECIPES + FURTHER_RULES)
    return path


def purchases():
    return pd.read_csv(data_file("failures/purchases.csv.gz"), parse_dates=["timestamp"])


def purchase_breaches(log):
    """Each case with each rule that it breaks."""

    def of(activity):
        return log[log.activity == activity]

    def joined(activity, other):
        return of(activity).merge(of(other), on="case_id", how="left", suffixes=("", "_other"))

    orders, bills = joined("order", "director approves"), of("receive invoice").sort_values("timestamp")
    payments = joined("receive invoice", "pay").groupby("case_id")[["timestamp", "timestamp_other"]].min()
    waited = payments.timestamp_other.fillna(log.timestamp.max()) - payments.timestamp
    found = {
        "four eyes": joined("approve", "request").query("user == user_other").case_id,
        "director above the limit": orders.query("amount >= 10000 and not timestamp_other <= timestamp").case_id,
        "invoice matches order": joined("receive invoice", "order").query("amount != amount_other").case_id,
        "invoice used once": bills[bills.duplicated(["vendor", "invoice"])].case_id,
        "paid once": of("pay")[of("pay").duplicated("case_id")].case_id,
        "pay on time": payments.index[waited > pd.Timedelta(days=40)],
        "goods first": joined("receive goods", "pay").query("timestamp_other < timestamp").case_id,
        "approved": joined("order", "approve").query("not timestamp_other <= timestamp").case_id,
    }
    assert min(map(len, found.values())) >= 12
    return {(case_id, rule) for rule, case_ids in found.items() for case_id in case_ids}


def sepsis():
    def own(element, key):
        return element.find(f"*[@key='{key}']").get("value")

    with gzip.open(data_file("logs/Sepsis.xes.gz")) as file:
        rows = [
            (own(trace, "concept:name"), own(event, "concept:name"), own(event, "time:timestamp"))
            for trace in ElementTree.parse(file).iterfind("{*}trace")
            for event in trace.iterfind("{*}event")
        ]
    log = pd.DataFrame(rows, columns=["case_id", "activity", "timestamp"])
    return log.assign(timestamp=pd.to_datetime(log.timestamp, utc=True, format="ISO8601"))


def sepsis_breaches(log):
    times = log.pivot_table("timestamp", "case_id", "activity", "min").dropna(subset="ER Sepsis Triage")
    in_time = (times["IV Antibiotics"] - times["ER Sepsis Triage"]).between(pd.Timedelta(0), pd.Timedelta(hours=1))
    return {(case_id, "antibiotics in time") for case_id in times.index[~in_time]}
