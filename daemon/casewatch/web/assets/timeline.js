// One case: its steps in order, with each deviation where it happened and what was expected instead.

const CLOSED_BY = new Map(
  Object.entries({
    timeout: "Closed after a long silence",
    "end-of-log": "End of the log",
    "event-limit": "Closed at the limit on a case's events",
    "case-limit": "Closed early, for lack of room",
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
    html("b", {}, stalled ? "Stalled" : deviation.rule ? `Rule: ${deviation.rule}` : KINDS.get(deviation.kind)),
    html("p", {}, sentence(deviation.summary)),
    deviation.kind !== "skip" && comparison(deviation),
  );
}

function valuesOf(pairs) {
  const pair = ([name, value]) =>
    html("bdi", {}, `${name} `, html("b", {}, typeof value === "number" ? String(value) : value));
  return pairs.length > 0 && html("p", { class: "values" }, pairs.map(pair));
}

// `stall` is the deviation that says that the case is waiting, if it is.
function stepsOf({ events, deviations, omitted_events: omitted, closed_by: closedBy }, stall, clock, unfolded, unfold) {
  const isStall = (each) =>
    stall && each.field === "duration" && each.position === stall.position && each.summary === stall.summary;
  const at = (position, skips) =>
    deviations.filter(
      (each) =>
        !isStall(each) && (each.kind === "skip") === skips && Math.min(each.position, events.length) === position,
    );
  const gap = (skip) => {
    const names = html("bdi", {}, skip.expected.join(", "));
    return html(
      "li",
      { class: "missing" },
      html("div", { class: "step" }, names, html("span", { class: "note" }, "expected here")),
      callout(skip),
    );
  };
  const matters = (position) =>
    unfolded ||
    events.length < FOLD_FROM ||
    position === 0 ||
    position === events.length - 1 ||
    deviations.some((each) => Math.abs(each.position - position) <= CONTEXT);
  const rows = [];
  const days = new Set(events.filter(({ time }) => time !== null).map(({ time }) => clock.day(time)));
  if (days.size === 1) rows.push(html("li", { class: "folded day note" }, [...days]));
  // A value that every step has belongs to the case, and is shown once.
  const isShared = ([name, value]) => events.length > 1 && events.every(({ attributes }) => attributes[name] === value);
  const shared = Object.fromEntries(Object.entries(events[0]?.attributes ?? {}).filter(isShared));
  const own = (attributes) => Object.entries(attributes).filter(([name]) => !Object.hasOwn(shared, name));
  for (let position = 0; position < events.length; position++) {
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
    const { activity, time, attributes } = events[position],
      before = events[position - 1]?.time ?? time,
      wrong = at(position, false);
    rows.push(at(position, true).map(gap));
    const step = html(
      "div",
      { class: "step" },
      html("bdi", {}, activity),
      time !== null && time > before && html("span", { class: "note" }, `+${duration((time - before) / 1000)}`),
      time !== null && html("time", { class: "note" }, (days.size === 1 ? clock.second : clock.full)(time)),
    );
    rows.push(
      html(
        "li",
        { class: wrong.length ? "wrong" : "" },
        step,
        valuesOf(own(attributes)),
        wrong.map((each) => callout(each)),
      ),
    );
  }
  const timeline = html(
    "ol",
    { class: "timeline" },
    rows,
    omitted > 0 && html("li", { class: "folded note" }, `${counted(omitted, "later step")} not in the record`),
    at(events.length, true).map(gap),
    at(events.length, false).map((each) => html("li", { class: "wrong" }, callout(each))),
    stall && html("li", { class: "missing" }, callout(stall, true)),
    closedBy && html("li", { class: "last note" }, CLOSED_BY.get(closedBy) ?? "Closed"),
  );
  return [valuesOf(Object.entries(shared)), timeline];
}
