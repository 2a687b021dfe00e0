// The list of alerts, one row a case, and its filters.

// Of one case's alerts. It shows the newest that has not been cleared.
function entryOf(alerts) {
  const cleared = new Set(alerts.map((alert) => alert.data.clears)),
    raised = alerts.filter((alert) => !alert.data.clears);
  const standing = raised.findLast((alert) => !cleared.has(alert.id)),
    shown = standing ?? raised.at(-1) ?? alerts.at(-1);
  const { deviations = [], summary } = shown.data;
  const first = deviations.find((each) => each.summary === summary) ?? deviations[0];
  return { alerts, shown, state: standing ? stateOf(standing) : "cleared", first };
}

function wordsOf({ alerts }) {
  const facts = ({ summary, rule, expected, kind, activity, attributes = {} }) => [
    [summary, rule, activity, ...(kind === "skip" ? expected : []), ...Object.values(attributes)],
  ];
  const said = alerts.map(({ subject, id, data }) => [
    subject,
    id.slice(0, 12),
    data.summary,
    data.incident,
    data.deviations?.map(facts),
  ]);
  return said.flat(Infinity).join("\n").toLowerCase();
}

// The latest first. Incidents have their own place.
function entriesOf(alerts, status) {
  const groups = new Map();
  for (const alert of alerts.filter(({ type }) => !type.includes(".incident."))) {
    const key = alert.subject === undefined ? `alert=${alert.id}` : `case=${alert.subject}`,
      earlier = groups.get(key) ?? [];
    groups.delete(key);
    groups.set(key, [...earlier, alert]);
  }
  const entries = [...groups].reverse().map(([key, own]) => ({ key, ...entryOf(own) }));
  entries
    .filter(({ state }) => state === "silent")
    .slice(status?.silent === false ? 0 : 1)
    .forEach((entry) => (entry.state = "resumed"));
  return entries;
}

function matches(entry, { search, type, kind, activity }) {
  const { state, first } = entry,
    wanted = search.trim().toLowerCase();
  // A cleared case is no longer wrong, so it shows only if it is asked for, by its state or by its id.
  if (type ? state !== type : state === "cleared" && entry.shown.subject.toLowerCase() !== wanted) return false;
  if ((kind && first?.kind !== kind) || (activity && (!first || stepOf(first) !== activity))) return false;
  return !wanted || (entry.words ??= wordsOf(entry)).includes(wanted);
}

// The id itself comes first, and then the ids that hold the text.
function ranked(entries, search) {
  const wanted = search.trim();
  const rank = ({ shown: { subject = "" } }) =>
    [subject === wanted, subject.toLowerCase() === wanted.toLowerCase(), subject.includes(wanted), true].indexOf(true);
  return wanted ? entries.toSorted((a, b) => rank(a) - rank(b)) : entries;
}

function drawOptions(id, all, options, chosen) {
  // Redrawing an open menu would close it.
  if (document.activeElement !== byId(id))
    show(
      id,
      [["", all], ...options].map(([value, name]) => html("option", { value }, name)),
    );
  byId(id).value = chosen;
}

function drawList(entries, { live, clock, chosen, open, most, more, whenEmpty, search, answerTo }) {
  const row = ({ key, shown, state, first, alerts }) => {
    const answer = alerts.map(({ id }) => answerTo(id)).findLast(Boolean);
    return html(
      "button",
      { class: `row ${state}`, "data-key": key, "aria-pressed": key === chosen, onclick: () => open(key) },
      html(
        "span",
        { class: "top" },
        html("bdi", { class: "id" }, shown.subject ?? "The whole process"),
        live ? stateChip(state) : first && html("span", { class: "note" }, KINDS.get(first.kind)),
        answer && stateChip(answer.decision),
        html("time", { class: "note" }, clock.full(Date.parse(shown.time))),
      ),
      html("span", { class: "why" }, sentence(shown.data.summary)),
    );
  };
  const wanted = search.trim(),
    key = `case=${wanted}`;
  show(
    "list",
    live &&
      wanted &&
      entries[0]?.key !== key &&
      html("button", { class: "more", onclick: () => open(key) }, "Look up the case ", html("bdi", {}, wanted)),
    entries.length ? entries.slice(0, most).map(row) : html("p", { class: "empty" }, whenEmpty),
    entries.length > most && html("button", { class: "more", onclick: more }, "Show more"),
  );
}
