// The page's state. A report carries its view; the live page asks for what is new every few seconds.

const ROWS = 100,
  POLL_MILLISECONDS = 2000,
  PATIENCE_MILLISECONDS = 5000,
  LOOKUP_MILLISECONDS = 10_000;

let view = JSON.parse(byId("view").textContent);
const live = view === null;
const given = new Map(); // answers from this page, until the view has them
let place = readAddress(),
  entries = [], // what the list, the bars and the map show. They stand still together
  latest = [],
  unchosen = null, // the key on show while the address names none
  inView = new Set(), // the ids of the alerts whose answers the view has
  lookup = null,
  settled = false,
  incidents = [],
  clock,
  level = 0,
  most = ROWS,
  unfolded = false,
  pointing = false;

function go(changes, replace = false) {
  writeAddress({ ...place, ...changes }, replace);
  arrive();
}

function arrive() {
  const before = place;
  [place, entries] = [readAddress(), latest];
  if (byId("search").value !== place.filters.search) byId("search").value = place.filters.search;
  if (JSON.stringify(before.filters) !== JSON.stringify(place.filters)) {
    [most, unchosen, byId("list").scrollTop] = [ROWS, null, 0];
  }
  const moved = before.opened !== place.opened;
  if (moved) [unfolded, byId("case").scrollTop, byId("note").value] = [false, 0, ""];
  if (moved) show("outcome");
  lookUp();
  draw();
  if (moved && place.opened) reveal();
}

const reveal = () => byId("case-card").scrollIntoView({ block: innerWidth > 680 ? "nearest" : "start" });

function open(key) {
  go({ opened: key });
  reveal();
}

function filter(changes, replace = false) {
  const filters = { ...place.filters, ...changes },
    entry = latest.find(({ key }) => key === place.opened);
  go({ filters, opened: entry && matches(entry, filters) ? place.opened : null }, replace);
}

const toggle = (name) => (value) => filter({ [name]: place.filters[name] === value ? "" : value });

function search(words) {
  filter({ ...NO_FILTERS, search: words });
  byId("list-card").scrollIntoView({ block: "nearest" });
}

// Asks for the open case when it is first shown, when it has a new alert, and now and then while it may change.
async function lookUp() {
  const key = place.opened;
  if (!live || !key?.startsWith("case=")) return;
  const newest = latest.find((entry) => entry.key === key)?.alerts.at(-1).id,
    same = lookup?.key === key;
  const current = same && lookup.newest === newest && (lookup.record?.open === false || Date.now() < lookup.next);
  if (current || (same && lookup.busy)) return;
  const own = (lookup = { ...(same && lookup), key, newest, busy: true });
  try {
    const response = await fetch(`case.json?${new URLSearchParams({ id: split(key)[1] })}`);
    [own.record, own.error] = response.ok ? [await response.json(), null] : [null, await response.text()];
  } catch {
    [own.record, own.error] = [null, "the daemon does not answer"];
  }
  [own.busy, own.next] = [false, Date.now() + LOOKUP_MILLISECONDS];
  draw();
}

function answerTo(id) {
  const answers = inView.has(id) ? view.answers : (lookup?.record?.answers ?? []);
  const answer = given.get(id) ?? answers.find((each) => each.alert === id);
  return answer?.decision === "undone" ? undefined : answer;
}

function answered(result) {
  if (result.alert) {
    given.set(result.alert, result);
    setTimeout(() => given.get(result.alert) === result && given.delete(result.alert), 3 * POLL_MILLISECONDS);
    if (lookup?.record) lookup.record.answers = [result, ...lookup.record.answers];
  }
  draw();
}

function whenEmpty() {
  const { suppressed, cases } = view.overview;
  if (Object.values(place.filters).some(Boolean)) return live ? "No recent alert matches." : "No listed case matches.";
  if (live)
    return isCurrent(view) ? (view.status.model ? "No alert stands." : "No alerts before the first model.") : "";
  if (suppressed) return `No case is anomalous, but for ${number(suppressed)} that the settings suppress.`;
  return view.findings.caveats.length ? `Nothing stands out among so few (${number(cases)}).` : "No case is anomalous.";
}

// Gives the case that the map is to trace, if one is on show.
function drawPane(key) {
  const [what, name] = split(key ?? "="),
    entry = latest.find((each) => each.key === key),
    incident = incidents.find((each) => each.key === key || (what === "incident" && each.aliases.includes(name)));
  const found = lookup?.key === key ? lookup : null,
    record = what === "case" ? (found?.record ?? (entry && recordOf(entry))) : null;
  const unfold = () => ((unfolded = true), draw());
  if (incident) drawIncident(incident, { clock, entries: latest, open, search });
  else if (record) drawCase(record, { live, clock, unfolded, unfold, open, answerTo });
  else if (entry) drawProcessAlert(entry);
  else if (!key) drawNothing("Choose a case to see what happened in it.");
  else if (live && what === "case")
    drawNothing(found?.error ? `${sentence(found.error)}.` : `Looking for case ${name}…`);
  else if (live && !view.status) drawNothing("Connecting…");
  else drawNothing(`The ${what} ${name} is not among ${live ? "the recent ones" : "those that this report lists"}.`);
  // The buttons act on the alert that has an answer, or else on the one that stands.
  const alerts = record?.alerts ?? entry?.alerts ?? [],
    alert = alerts.findLast(({ id }) => answerTo(id)) ?? (alerts.length && entryOf(alerts).shown);
  const choices = incident
    ? choicesOn(incident)
    : alert && !alert.data.clears
      ? choicesFor(alert, answerTo(alert.id))
      : [];
  drawChoices(live ? choices : [], view.access, answered);
  return record;
}

function draw() {
  if (!view) return;
  drawPause();
  const { filters } = place,
    narrowed = Object.values(filters).some(Boolean),
    whole = !live && !filters.search.trim(); // a report has counts also of the cases that it has no room for
  const listed = ranked(
    entries.filter((entry) => matches(entry, filters)),
    filters.search,
  );
  const talliesOf = (by) =>
    whole
      ? view.findings.tallies.filter(([kind, at]) => (by.kind || kind) === kind && (by.activity || at) === at)
      : entries.filter((entry) => entry.first && matches(entry, by)).map(({ first }) => [first.kind, stepOf(first), 1]);
  const byStep = (tallies) => tally(tallies.map(([, at, count]) => [at, count]));
  // Each ranking ignores its own filter, so that the other choices stay in sight.
  const kinds = tally(talliesOf({ ...filters, kind: "" }).map(([kind, , count]) => [kind, count])),
    places = byStep(talliesOf({ ...filters, activity: "" }));
  if (!listed.some(({ key }) => key === unchosen)) unchosen = null;
  unchosen ??= listed[0]?.key;
  const chosen = place.opened ?? unchosen;

  drawStatus(view);
  drawIncidents(incidents, { live, known: isCurrent(view), chosen, open });
  drawControls(view.findings ?? view.status ?? { controls: [], unmatched: [] }, search);
  drawFigures(view.overview, live);
  drawScores(view.overview);
  drawRanking("kinds", kinds, (kind) => KINDS.get(kind) ?? kind, filters.kind, toggle("kind"));
  drawRanking("places", places, shortener([...places.keys()], 28), filters.activity, toggle("activity"));
  const cases = listed.filter(({ first }) => first),
    counting = (live || narrowed) && cases.length > 0;
  const marks = {
    places: byStep(counting ? cases.map(({ first }) => [first.kind, stepOf(first), 1]) : talliesOf(filters)),
    counted: counting ? cases : null,
    record: drawPane(chosen),
    activity: filters.activity,
    choose: toggle("activity"),
  };
  drawMap(view.maps, level, marks, (to) => ((level = to), draw()));

  const steps = new Set([...places.keys(), filters.activity].filter(Boolean));
  drawOptions(
    "type",
    "Standing",
    [...STATES].filter(([state]) => LISTED_STATES.has(state)),
    filters.type,
  );
  drawOptions("kind", "Any kind", KINDS, filters.kind);
  drawOptions(
    "activity",
    "Any step",
    [...steps].sort().map((name) => [name, name]),
    filters.activity,
  );
  byId("reset").hidden = !narrowed;
  const all = whole ? talliesOf(filters).reduce((sum, [, , count]) => sum + count, 0) : 0;
  show(
    "count",
    all > listed.length ? `${number(listed.length)} listed of ${number(all)}` : counted(cases.length, "case"),
  );
  const more = () => ((most += ROWS), draw());
  drawList(listed, { live, clock, chosen, open, most, more, whenEmpty: whenEmpty(), search: filters.search, answerTo });
}

function take(next) {
  const first = !clock,
    alerts = [...(first ? [] : view.alerts), ...next.alerts];
  view = { ...next, maps: next.maps ?? view.maps, alerts: alerts.slice(Math.max(alerts.length - next.kept, 0)) };
  latest = entriesOf(view.alerts, view.status);
  if (!live || view.status?.unheard === 0) incidents = incidentsOf(view);
  inView = new Set(view.alerts.map(({ id }) => id));
  clock ??= clockIn(view.timezone);
  pointing &&= entries.length > 0;
  if (!pointing) entries = latest; // a row must not slide away under the pointer
  lookUp();
  draw();
  if (first) byId("search").value = place.filters.search;
  // Until the replicas have answered, what is above the case may still grow.
  if (place.opened && !settled) reveal();
  settled ||= !live || Boolean(view.status);
}

async function poll() {
  try {
    if (!document.hidden || !view) {
      const signal = AbortSignal.timeout(PATIENCE_MILLISECONDS),
        response = await fetch(`view.json?after=${view?.cursor ?? ""}`, { signal });
      queueMicrotask(take.bind(null, await response.json())); // outside the `try`: a fault in drawing is no outage
    }
  } catch {
    const problem = "the daemon does not answer. Trying again";
    if (view) view.problem = problem;
    view ? draw() : drawStatus({ problem, timezone: "UTC" });
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

function point(over) {
  pointing = live && over && entries.length > 0;
  if (!pointing) entries = latest;
  over ? drawPause() : draw();
}

// A new banner or incident shows at once, but pushes the overview aside and not the list.
function drawPause() {
  const above = byId("top");
  byId("paused").hidden = !pointing;
  above.style.height = pointing ? `${above.getBoundingClientRect().height}px` : "";
}

show("subject", live ? "pipeline" : "report on");
show("basis", live ? "in the listed cases" : "in the anomalous cases");
show("list-title", live ? "Alerts" : "Anomalous");
byId("type").hidden = !live;
if (live) byId("by").value = localStorage.getItem("casewatch.by") ?? "";
for (const name of Object.keys(NO_FILTERS)) {
  // Typing on is one step of the history.
  const typingOn = () => name === "search" && Boolean(place.filters.search);
  byId(name).addEventListener("input", () => filter({ [name]: byId(name).value }, typingOn()));
}
byId("search").addEventListener("keydown", ({ key, target: { value } }) => {
  if (key === "Enter" && live && value.trim()) open(`case=${value.trim()}`);
});
byId("reset").addEventListener("click", () => filter(NO_FILTERS));
byId("enlarge").addEventListener("click", () => {
  byId("enlarge").setAttribute("aria-pressed", document.body.classList.toggle("enlarged"));
  draw();
});
listenToZoom(draw);
// A finger has no hover, and so would never leave.
byId("list").addEventListener("pointermove", ({ pointerType }) => point(pointerType === "mouse"));
byId("list").addEventListener("pointerleave", () => point(false));
addEventListener("resize", draw);
addEventListener("hashchange", arrive);
history.scrollRestoration = "manual";
if (live) poll();
else take(view);
