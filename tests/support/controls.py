"""Each template of Declare and each key of a rule, transcribed from its definition, and random cases to try them on.

A case is a list of (activity, seconds, attributes), complete and in order.
"""

import msgspec

from casewatch.settings.declare import COUNTED, TEMPLATES, UNARY


def _has(event, name):
    return event[2].get(name) is not None


def _same(one, other, name):
    return _has(one, name) and _has(other, name) and one[2][name] == other[2][name]


def _different(one, other, name):
    return _has(one, name) and _has(other, name) and one[2][name] != other[2][name]


ACTIVATIONS = {
    "": lambda a: True,
    "A.n > 1": lambda a: _has(a, "n") and a[2]["n"] > 1,
    "A.user is not ann or (A.n <= 1 and A.user in (ann, cy))": lambda a: (
        a[2].get("user") not in (None, "ann") or (a[2].get("n", 9) <= 1 and a[2].get("user") in ("ann", "cy"))
    ),
}
# What the second condition says of the second event alone, and of both.
CORRELATIONS = {
    "": (lambda t: True, lambda a, t: True),
    "same user": (lambda t: True, lambda a, t: _same(a, t, "user")),
    "T.user not in (bob) and T.n >= A.n": (
        lambda t: t[2].get("user") not in (None, "bob"),
        lambda a, t: _has(a, "n") and _has(t, "n") and t[2]["n"] >= a[2]["n"],
    ),
}
WINDOWS = {"": (0, 1e9), "0,2,m": (0, 120), "60,180,s": (60, 180)}


def constraint_holds(case, template, count, a, b, activation="", correlation="", window=""):
    (least, most), (own, joint), events = WINDOWS[window], CORRELATIONS[correlation], range(len(case))

    def where(name, condition):
        return [at for at in events if case[at][0] == name and condition(case[at])]

    def early(positions):
        return [at for at in positions if least <= case[at][1] - case[0][1] <= most]

    if template in UNARY or template.endswith("Choice"):
        first, second = (early(where(name, ACTIVATIONS[activation])) for name in (a, b))
        return {
            "Existence": len(first) >= count,
            "Absence": len(first) < count,
            "Exactly": len(first) == count,
            "Init": 0 in first,
            "End": len(case) - 1 in first,
            "Choice": bool(first or second),
            "Exclusive Choice": bool(first) != bool(second),
        }[template]

    def each(activations, targets, related, direction):
        def answers(at, other):
            between = range(min(at, other) + 1, max(at, other))
            return (
                (other - at) * direction >= 0
                and other != at
                and not ("Chain" in template and len(between))
                and not ("Alternate" in template and set(between) & set(activations))
                and least <= abs(case[at][1] - case[other][1]) <= most
                and related(case[at], case[other])
            )

        return all(any(answers(at, other) for other in targets) != template.startswith("Not") for at in activations)

    if template.endswith("Precedence"):
        return each(where(b, ACTIVATIONS[activation]), where(a, own), joint, -1)
    firsts, seconds, direction = where(a, ACTIVATIONS[activation]), where(b, own), int("Existence" not in template)
    return each(firsts, seconds, joint, direction) and (
        not template.endswith(("Succession", "Co-Existence"))
        or each(seconds, firsts, lambda second, first: joint(first, second), -direction)
    )


def rule_holds(case, rule, case_id, log):
    limit, same, different = rule.get("within", 1e9), rule.get("same", ()), rule.get("different", ())

    def applies(event):
        return event[0] == rule["activity"] and all(event[2].get(n) in some for n, some in rule.get("when", {}).items())

    def near(events, event):
        return [other for other in events if abs(other[1] - event[1]) <= limit]

    for at, event in enumerate(case):
        if not applies(event):
            continue
        for key, part in (("after", case[:at]), ("followed_by", case[at + 1 :]), ("not_after", case[:at])):
            others = [one for one in part if one[0] == rule.get(key) and all(_same(one, event, n) for n in same)]
            if key == "not_after":
                if any(all(_different(other, event, n) for n in different) for other in near(others, event)):
                    return False
            elif key in rule and (
                not near(others, event) or any(_same(o, event, n) for o in others for n in different)
            ):
                return False
        if "unique" in rule and any(
            applies(other)
            and (other[1], other_id) < (event[1], case_id)
            and all(_same(other, event, n) for n in rule["unique"])
            for other_id, events in log.items()
            if other_id != case_id
            for other in near(events, event)
        ):
            return False
    return sum(map(applies, case)) <= rule.get("at_most", len(case))


def random_rules(chance, variations=1):
    """Every template and key with no condition, and with random ones. Each comes with its transcription."""
    rules = []
    for template in TEMPLATES:
        for varied in range(1 + variations):
            a, b = (
                chance.sample("abc", 2)
                if chance.random() < 0.9 or "Existence" in template or "Choice" in template
                else "aa"
            )
            count = chance.randint(1, 3) if template in COUNTED else 1
            parts = [chance.choice(list(kind)) if varied else "" for kind in (ACTIVATIONS, CORRELATIONS, WINDOWS)]
            if template in UNARY or template.endswith("Choice"):
                parts[1] = ""
            head = f"{template}{count if template in COUNTED else ''}[{a if template in UNARY else f'{a}, {b}'}]"
            meaning = (template, count, a, b, *parts)
            rules.append(
                ({"declare": " |".join((head, *parts))}, lambda case, *_, m=meaning: constraint_holds(case, *m))
            )
    for key in ("after", "not_after", "followed_by", "at_most", "unique") * (1 + 2 * variations):
        value = {"at_most": chance.randint(0, 2), "unique": chance.choice([["ref"], ["ref", "user"]])}.get(key)
        rule = {"activity": chance.choice("ab"), key: chance.choice("abc") if value is None else value}
        options = {"when": {"n": [1, 2]}} | ({} if key == "at_most" else {"within": chance.choice([60, 180, 900])})
        options |= {"same": ["n"], "different": ["user"]} if value is None else {}
        rule |= {name: option for name, option in options.items() if chance.random() < 0.4}
        rules.append((rule, lambda case, *rest, rule=rule: rule_holds(case, rule, *rest)))
    return {f"r{number}": ({"name": f"r{number}", **rule}, holds) for number, (rule, holds) in enumerate(rules)}


def random_log(chance, cases, gaps=(0, 30, 60, 120, 300)):
    log = {}
    for number in range(cases):
        time, events = 30 * number, []
        for _ in range(chance.randint(1, 7)):
            values = {
                "user": chance.choice(["ann", "bob", "cy"]),
                "n": chance.randint(1, 3),
                "ref": chance.randint(0, 30),
            }
            events.append((chance.choice("aabbcd"), time, {k: v for k, v in values.items() if chance.random() < 0.9}))
            time += chance.choice(gaps)
        log[f"c{number}"] = events
    return log


def broken_in(log, rules):
    return {
        (case_id, name)
        for name, (_, holds) in rules.items()
        for case_id in log
        if not holds(log[case_id], case_id, log)
    }


def events_of(log, ends=True):
    """For `batch_of`, in order of time."""
    events = [
        (case_id, activity, time, values | {"end": ends and at == len(case) - 1})
        for case_id, case in log.items()
        for at, (activity, time, values) in enumerate(case)
    ]
    return sorted(events, key=lambda event: event[2])


def standing_alerts(alerts):
    """The case and the rule of each breach that has been raised and not cleared. None may stand twice."""
    alerts = [alert if isinstance(alert, dict) else msgspec.to_builtins(alert) for alert in alerts]
    cleared = {alert["data"].get("clears") for alert in alerts}
    standing = [
        (alert["subject"], alert["data"]["rule"])
        for alert in alerts
        if alert["type"] == "casewatch.case.deviating" and alert["data"]["rule"] and alert["id"] not in cleared
    ]
    assert len(standing) == len(set(standing))
    return set(standing)
