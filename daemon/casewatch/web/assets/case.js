// The pane that shows one case, or an alert about the whole process.

const heading = (title, state) => html("div", { class: "heading" }, html("h2", {}, title), stateChip(state));

// What a case's alerts say of it, in the form that looking it up gives.
function recordOf({ shown: { data }, alerts, state }) {
  const attributes = (position) => data.deviations.find((each) => each.position === position)?.attributes ?? {};
  const events = data.trace.map((activity, at) => ({ activity, time: data.times[at], attributes: attributes(at) }));
  const deviations = state === "cleared" ? [] : data.deviations;
  return { ...data, deviations, events, alerts, deadlines: [], answers: [], open: !data.closed_by, fromAlert: true };
}

function drawNothing(words) {
  show("case", html("p", { class: "empty" }, words));
}

function drawProcessAlert({ shown: { data }, state }) {
  const item = (words) => html("li", {}, words);
  const listed = (title, items) => items.length > 0 && [html("h3", {}, title), html("ul", {}, items.map(item))];
  show(
    "case",
    heading("The whole process", state),
    html("p", {}, sentence(data.summary)),
    listed("New behaviour", data.new),
    listed("No longer seen", data.gone),
  );
}

function measuresOf(record) {
  const figure = ([name, value, title], at) =>
    value !== null &&
    html("div", { class: "figure", title }, html("b", {}, at ? percent(value) : value.toFixed(3)), name);
  const scores = [
    ["Anomaly score", record.score, "0 is normal, 1 is certainly anomalous"],
    ["Steps fit", record.bcd, "Behaviour consistency (BCD)"],
    ["Values fit", record.acd, "Attribute consistency (ACD)"],
    ["Overall fit", record.icd, "Integrated consistency (ICD)"],
  ];
  return record.score !== null && html("div", { class: "measures" }, scores.map(figure));
}

function historyOf(alerts, answerTo, clock) {
  const row = (alert) => {
    const answer = answerTo(alert.id);
    return html(
      "li",
      {},
      stateChip(stateOf(alert)),
      html("time", { class: "note" }, clock.full(Date.parse(alert.time))),
      html("code", { class: "note", title: alert.id }, alert.id.slice(0, 12)),
      answer &&
        html(
          "bdi",
          { class: "answered" },
          `${sentence(answer.decision)} by ${answer.by}, ${clock.full(answer.time)}${answer.note && `: ${answer.note}`}`,
        ),
    );
  };
  return alerts.length > 0 && [html("h3", {}, "Its alerts"), html("ul", { class: "history" }, alerts.map(row))];
}

function drawCase(record, { live, clock, unfolded, unfold, open, answerTo }) {
  const { shown, state } = record.alerts.length ? entryOf(record.alerts) : {};
  const judged = record.suppressed
    ? "suppressed"
    : record.anomalous
      ? "anomalous"
      : record.score === null
        ? "unscored"
        : "normal";
  const facts = [
    record.open ? (record.fromAlert ? "open when it alerted" : "open") : "closed",
    counted(record.trace.length + record.omitted_events, "step"),
    `over ${duration((record.ended - record.started) / 1000)}`,
    record.partial && "its beginning was not seen",
    record.held === false && "no replica holds it now, so only what was published is shown",
  ];
  const deadline = ({ time, summary }) =>
    html("li", {}, html("bdi", {}, sentence(summary)), html("time", { class: "note" }, clock.full(time)));
  show(
    "case",
    heading(
      ["Case ", html("bdi", {}, record.case_id)],
      state && (state !== "cleared" || record.fromAlert) ? state : judged,
    ),
    html("p", { class: "note" }, sentence(facts.filter(Boolean).join(" · "))),
    record.deviations.length > 0 &&
      html(
        "p",
        { class: "summary" },
        sentence((state === "cleared" ? null : shown?.data.summary) ?? record.deviations[0].summary),
      ),
    record.incident &&
      html(
        "button",
        { class: "link", onclick: () => open(`incident=${record.incident}`) },
        `Part of incident ${record.incident}`,
      ),
    state === "cleared" && html("p", { class: "relief" }, sentence(record.alerts.at(-1).data.summary)),
    stepsOf(record, state === "stalled" && shown.data.deviations[0], clock, unfolded, unfold),
    record.deadlines.length > 0 && [
      html("h3", {}, "Pending"),
      html("ul", { class: "history" }, record.deadlines.map(deadline)),
    ],
    measuresOf(record),
    live && historyOf(record.alerts, answerTo, clock),
  );
}
