// One case: its steps in order, with each deviation where it happened and what was expected instead.

const CLOSED_BY = new Map(
  Object.entries({
    timeout: "Closed after a long silence",
    "end-of-log": "End of the log",
    "event-limit": "Closed at the limit on a case's events",
    "case-limit": "Closed at the limit on open cases",
  }),
);
const FOLD_FROM = 18,
  CONTEXT = 3; // a longer case shows only so many steps around each deviation, until unfolded

const chips = (values, tone = "") => values.map((value) => html("bdi", { class: `chip ${tone}` }, String(value)));

function comparison({ kind, field, observed, expected }) {
  const timed = kind === "timing" && field === "duration";
  const word = (value) => (typeof value !== "number" ? value : timed ? duration(value) : number(value));
  const range = expected.length === 2 && (field === "hour" || expected.every((value) => typeof value === "number"));
  const usual = range ? [expected.map(word).join(" to ")] : expected.map(word);
  return html(
    "dl",
    {},
    field && [
      html("dt", {}, html("bdi", {}, sentence(field))),
      html("dd", {}, chips([word(observed) ?? "missing"], "bad")),
    ],
    usual.length > 0 && [
      html("dt", {}, kind === "late" ? "Belongs before" : "Expected"),
      html("dd", {}, chips(usual, "good")),
    ],
  );
}

function callout(deviation, stalled) {
  return html(
    "div",
    { class: "callout" },
    html("b", {}, stalled ? "Stalled" : KINDS.get(deviation.kind)),
    html("p", {}, sentence(deviation.summary)),
    deviation.kind !== "skip" && comparison(deviation),
  );
}

function stepsOf(alert, clock, unfolded, unfold) {
  const { trace, times, deviations } = alert.data;
  const stall =
    stateOf(alert) === "stalled" &&
    deviations.find((each) => each.field === "duration" && each.position === trace.length - 1);
  const at = (position, skips) =>
    deviations.filter(
      (each) =>
        each !== stall && (each.kind === "skip") === skips && Math.min(each.position, trace.length) === position,
    );
  const gaps = (position) =>
    at(position, true).map((skip) =>
      html(
        "li",
        { class: "missing" },
        html(
          "div",
          { class: "step" },
          html("bdi", {}, skip.expected.join(", ")),
          html("span", { class: "note" }, "expected here"),
        ),
        callout(skip),
      ),
    );
  const matters = (position) =>
    unfolded ||
    trace.length < FOLD_FROM ||
    position === 0 ||
    position === trace.length - 1 ||
    deviations.some((each) => Math.abs(each.position - position) <= CONTEXT);
  const brief = times.at(-1) - times[0] < 3_600_000 && times.at(-1) > times[0];
  const rows = [];
  for (let position = 0; position < trace.length; position++) {
    let next = position;
    while (!matters(next)) next++;
    if (next - position > 1) {
      rows.push(
        html(
          "li",
          { class: "folded" },
          html("button", { onclick: unfold }, `Show ${number(next - position)} more steps`),
        ),
      );
      position = next;
    }
    const wrong = at(position, false),
      wait = position && (times[position] - times[position - 1]) / 1000;
    rows.push(
      ...gaps(position),
      html(
        "li",
        { class: wrong.length ? "wrong" : "" },
        html(
          "div",
          { class: "step" },
          html("bdi", {}, trace[position]),
          html("span", { class: "note" }, wait >= 0.05 && `+${duration(wait)}`),
          html(
            "time",
            { class: "note", title: clock.full(times[position]) },
            (brief ? clock.second : clock.step)(times[position]),
          ),
        ),
        wrong.map((deviation) => callout(deviation)),
      ),
    );
  }
  if (alert.data.omitted_events)
    rows.push(
      html("li", { class: "folded note" }, `${counted(alert.data.omitted_events, "later step")} not in the record`),
    );
  rows.push(
    ...gaps(trace.length),
    ...at(trace.length, false).map((each) => html("li", { class: "wrong" }, callout(each))),
  );
  if (stall) rows.push(html("li", { class: "missing" }, callout(stall, true)));
  const { closed_by: closedBy } = alert.data;
  rows.push(
    html("li", { class: "last note" }, closedBy ? (CLOSED_BY.get(closedBy) ?? "Closed") : "Still open when it alerted"),
  );
  return html("ol", { class: "timeline" }, rows);
}

function drawCase(entry, live, clock, unfolded, unfold) {
  if (!entry) return show("case", html("p", { class: "empty" }, "Choose a case to see what happened in it."));
  const { data } = entry.shown;
  const heading = (title) => html("div", { class: "heading" }, html("h2", {}, title), stateChip(entry.state));
  if (!data.trace) {
    const listed = (title, items) =>
      items.length > 0 && [
        html("h3", {}, title),
        html(
          "ul",
          {},
          items.map((item) => html("li", {}, item)),
        ),
      ];
    return show(
      "case",
      heading("The whole process"),
      html("p", {}, sentence(data.summary)),
      listed("New behaviour", data.new),
      listed("No longer seen", data.gone),
    );
  }
  const facts = [
    counted(data.trace.length + data.omitted_events, "step"),
    `from ${clock.full(data.started)}`,
    `over ${duration((data.ended - data.started) / 1000)}`,
    data.partial && "its beginning was not seen",
  ];
  const scores = [
    ["Anomaly score", data.score, "0 is normal, 1 is certainly anomalous"],
    ["Steps fit", data.bcd, "Behaviour consistency (BCD)"],
    ["Values fit", data.acd, "Attribute consistency (ACD)"],
    ["Overall fit", data.icd, "Integrated consistency (ICD)"],
  ].filter(([, value]) => value !== null);
  show(
    "case",
    heading(["Case ", html("bdi", {}, data.case_id)]),
    html("p", { class: "note" }, facts.filter(Boolean).join(" · ")),
    entry.state === "cleared" && html("p", { class: "relief" }, sentence(entry.alerts.at(-1).data.summary)),
    stepsOf(entry.shown, clock, unfolded, unfold),
    html(
      "div",
      { class: "measures" },
      scores.map(([name, value, title]) =>
        html(
          "div",
          { class: "figure", title },
          html("b", {}, title.startsWith("0") ? value.toFixed(3) : percent(value)),
          name,
        ),
      ),
    ),
    live && [
      html("h3", {}, "Its alerts"),
      html(
        "ul",
        { class: "history" },
        entry.alerts.map((alert) =>
          html(
            "li",
            {},
            stateChip(stateOf(alert)),
            html("time", { class: "note" }, clock.full(Date.parse(alert.time))),
            html("code", { class: "note", title: alert.id }, alert.id.slice(0, 12)),
          ),
        ),
      ),
    ],
  );
}
