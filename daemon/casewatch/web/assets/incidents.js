// What the page leads with: incidents, or a log's common deviations, and the controls.

const PAST_INCIDENTS = 3;

// Each as {key, state, data}, the open ones first.
function incidentsOf({ findings, status }) {
  if (findings) return findings.patterns.map((data, at) => ({ key: `pattern=${at + 1}`, state: "common", data }));
  return (status?.incidents ?? [])
    .map((known) => ({ key: `incident=${known.data.incident}`, ...known }))
    .sort((a, b) => (b.state === "open") - (a.state === "open") || b.data.since - a.data.since);
}

const stateChip = (state) => html("span", { class: `state ${state}` }, STATES.get(state) ?? sentence(state));

// The cause has a line of its own.
const troubleOf = ({ summary, causes }) => sentence(summary.replace(`. Likely cause: ${causes[0]?.summary}`, ""));

function drawIncidents(incidents, { live, known, chosen, open }) {
  byId("incidents-card").hidden = !incidents.length && !(live && known);
  const standing = incidents.filter(({ state }) => state === "open").length;
  show(
    "incidents-title",
    live ? "Incidents " : "Common deviations ",
    live && html("span", { class: "note" }, standing ? `${number(standing)} open` : "none is open"),
  );
  show(
    "incidents",
    incidents
      .slice(0, live ? Math.max(standing, PAST_INCIDENTS) : undefined)
      .map(({ key, state, data }) =>
        html(
          "button",
          { class: `incident ${state}`, "data-key": key, "aria-pressed": key === chosen, onclick: () => open(key) },
          live ? stateChip(state) : html("span", { class: "state" }, counted(data.cases, "case")),
          html("bdi", {}, troubleOf(data)),
          data.causes.length > 0 && html("bdi", { class: "note" }, `Likely cause: ${data.causes[0].summary}`),
        ),
      ),
  );
}

function drawControls({ controls, unmatched }, search) {
  byId("controls-card").hidden = !controls.length && !unmatched.length;
  const cells = (tag, values) => values.map((value) => html(tag, {}, value));
  const rows = controls
    .toSorted((a, b) => b.broken - a.broken)
    .map(({ rule, severity, kept, broken, pending }) =>
      html(
        "tr",
        {},
        html(
          "th",
          {},
          html("button", { class: "link", "data-key": rule, onclick: () => search(rule) }, html("bdi", {}, rule)),
          html("span", { class: "note" }, ` ${severity}`),
        ),
        cells("td", [kept + broken + pending, kept].map(number)),
        html("td", { class: broken ? "bad" : "" }, number(broken)),
        html("td", {}, number(pending)),
      ),
    );
  show(
    "controls",
    unmatched.map((line) => html("p", { class: "banner" }, sentence(line))),
    rows.length > 0 &&
      html("table", {}, html("tr", {}, cells("th", ["Rule", "Applied", "Kept", "Broken", "Pending"])), rows),
  );
}

function causeOf({ summary, share, others }) {
  const bar = (label, value, tone) => [
    html("span", { class: "note" }, label),
    svg("svg", { class: tone, "aria-hidden": true }, svg("rect", { width: `${100 * value}%`, height: "100%", rx: 2 })),
    html("span", {}, percent(value)),
  ];
  return html(
    "div",
    { class: "cause" },
    html("bdi", {}, sentence(summary)),
    bar("These cases", share, "these"),
    bar("The rest", others, "rest"),
  );
}

function drawIncident({ state, data, aliases = [] }, { clock, entries, open, search }) {
  const alerting = entries.filter(
    ({ shown }) => data.incident && shown.subject && [data.incident, ...aliases].includes(shown.data.incident),
  );
  const cases = [...new Set([...data.examples, ...alerting.map(({ shown }) => shown.subject)])].slice(0, 12);
  show(
    "case",
    data.incident
      ? heading(["Incident ", html("bdi", {}, data.incident)], state)
      : html("div", { class: "heading" }, html("h2", {}, "A common deviation")),
    html("p", { class: "note" }, counted(data.cases, "case"), data.since && ` since ${clock.full(data.since)}`),
    html("p", { class: "summary" }, troubleOf(data)),
    data.accepted_by &&
      html(
        "p",
        { class: "relief" },
        `Accepted by ${data.accepted_by}`,
        data.accepted_at && `, ${clock.full(data.accepted_at)}`,
        data.note && `: ${data.note}`,
      ),
    html("h3", {}, "Likely cause"),
    data.causes.length ? data.causes.map(causeOf) : html("p", { class: "note" }, "No attribute sets its cases apart."),
    cases.length > 0 && html("h3", {}, "Some of its cases"),
    html(
      "div",
      { class: "examples" },
      cases.map((id) => html("button", { "data-key": id, onclick: () => open(`case=${id}`) }, html("bdi", {}, id))),
    ),
    alerting.length > 0 &&
      html("button", { class: "link", onclick: () => search(data.incident) }, "List those that alerted"),
    data.incident &&
      html("p", { class: "note" }, "For all: ", html("code", {}, `casewatch incidents show ${data.incident} --cases`)),
  );
}
