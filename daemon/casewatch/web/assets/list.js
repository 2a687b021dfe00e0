// The list of alerts, one row a case, and its filters.

const stateChip = (state) => html("span", { class: `state ${state}` }, STATES.get(state));

// One entry a case, the latest first. It shows the newest alert that has not been cleared.
function entriesOf(alerts) {
  const groups = new Map();
  for (const alert of alerts) {
    const key = alert.subject === undefined ? `alert=${alert.id}` : `case=${alert.subject}`,
      earlier = groups.get(key) ?? [];
    groups.delete(key);
    groups.set(key, [...earlier, alert]);
  }
  return [...groups].reverse().map(([key, own]) => {
    const cleared = new Set(own.map((alert) => alert.data.clears)),
      raised = own.filter((alert) => !alert.data.clears);
    const standing = raised.findLast((alert) => !cleared.has(alert.id)),
      shown = standing ?? raised.at(-1) ?? own.at(-1);
    return {
      key,
      alerts: own,
      shown,
      state: standing ? stateOf(standing) : "cleared",
      first: shown.data.deviations?.[0],
    };
  });
}

function matches({ shown, state, first }, { search, type, kind, activity }) {
  // Kind and activity are counted over standing alerts, so they pick a cleared case only if that is asked for.
  if (type ? state !== type : state === "cleared" && (kind || activity)) return false;
  if ((kind && first?.kind !== kind) || (activity && first?.activity !== activity)) return false;
  return `${shown.subject ?? ""}\n${shown.data.summary}`.toLowerCase().includes(search.trim().toLowerCase());
}

function drawOptions(id, all, options, chosen) {
  if (document.activeElement !== byId(id)) {
    // or an open menu would close
    show(
      id,
      [["", all], ...options].map(([value, name]) => html("option", { value }, name)),
    );
  }
  byId(id).value = chosen;
}

function drawList(entries, { live, clock, chosen, choose, most, more, whenEmpty }) {
  const rows = entries
    .slice(0, most)
    .map(({ key, shown, state, first }) =>
      html(
        "button",
        { class: `row ${state}`, "data-key": key, "aria-pressed": key === chosen, onclick: () => choose(key) },
        html(
          "span",
          { class: "top" },
          html("bdi", { class: "id" }, shown.subject ?? "The whole process"),
          live ? stateChip(state) : first && html("span", { class: "note kind" }, KINDS.get(first.kind)),
          html("time", { class: "note" }, clock.full(Date.parse(shown.time))),
        ),
        html("span", { class: "why" }, sentence(shown.data.summary)),
      ),
    );
  show(
    "list",
    rows.length ? rows : html("p", { class: "empty" }, whenEmpty),
    entries.length > most && html("button", { class: "more", onclick: more }, "Show more"),
  );
}
