// The page's state. A report carries its view; the live page asks for what is new every few seconds.

const ROWS = 100,
  POLL_MILLISECONDS = 2000;
const NO_FILTERS = { search: "", type: "", kind: "", activity: "" };

let view = JSON.parse(byId("view").textContent);
const live = view === null;
let entries = [],
  clock,
  filters = NO_FILTERS,
  chosen = null,
  level = 0,
  most = ROWS,
  unfolded = false,
  pointing = false;

function keyInAddress() {
  const [name, value] = [...new URLSearchParams(location.hash.slice(1))][0] ?? [];
  return name ? `${name}=${value}` : null;
}

function choose(key) {
  const cut = key.indexOf("=");
  history.replaceState(null, "", `#${new URLSearchParams([[key.slice(0, cut), key.slice(cut + 1)]])}`);
  [chosen, unfolded] = [entries.find((entry) => entry.key === key), false];
  draw();
  byId("case").scrollTop = 0;
  byId("case-card").scrollIntoView({ block: "nearest" });
}

function filter(changes) {
  [filters, most, unfolded] = [{ ...filters, ...changes }, ROWS, false];
  if (!chosen || !matches(chosen, filters)) chosen = null;
  draw();
  byId("list").scrollTop = 0;
}

const toggle = (name) => (value) => filter({ [name]: filters[name] === value ? "" : value });

function whenEmpty() {
  if (entries.length && live) return "No recent alert matches. For an older case, run: casewatch alerts --case ID";
  if (entries.length) return "No listed case matches.";
  if (!live) return "No case is anomalous.";
  return view.overview.scored
    ? "No alert so far."
    : "No alert so far. Without a model, casewatch first learns from the cases that close.";
}

function draw(withList = true) {
  if (!view) return;
  const tallies =
    view.tallies ??
    entries
      .filter((entry) => entry.first && entry.state !== "cleared")
      .map(({ first }) => [first.kind, first.activity, 1]);
  const kinds = tally(
    tallies.filter(([, at]) => !filters.activity || at === filters.activity).map(([kind, , count]) => [kind, count]),
  );
  const places = tally(
    tallies.filter(([kind]) => !filters.kind || kind === filters.kind).map(([, at, count]) => [at, count]),
  );
  const listed = entries.filter((entry) => matches(entry, filters));
  // The chosen case stays on show, even after its alerts have left the list.
  chosen = entries.find((entry) => entry.key === chosen?.key) ?? chosen ?? listed[0];
  const data = chosen?.shown.data;

  drawFigures(view.overview, live);
  drawScores(view.overview);
  drawRanking("kinds", kinds, (kind) => KINDS.get(kind), filters.kind, toggle("kind"));
  drawRanking("places", places, (name) => name, filters.activity, toggle("activity"));
  drawCase(chosen, live, clock, unfolded, () => {
    unfolded = true;
    draw();
  });
  const blamed = new Set(
    (data?.deviations ?? []).flatMap((each) => (each.kind === "skip" ? each.expected : [each.activity])),
  );
  const strays = (data?.deviations ?? []).filter((each) => !each.field).map((each) => each.position);
  const marks = {
    places,
    blamed,
    strays,
    trace: data?.trace ?? [],
    closed: data?.closed_by,
    activity: filters.activity,
    choose: toggle("activity"),
  };
  drawMap(view.maps, level, marks, (to) => {
    level = to;
    draw();
  });

  const activities = new Set([...tallies.map(([, at]) => at), filters.activity].filter(Boolean));
  drawOptions("type", "Any state", STATES, filters.type);
  drawOptions("kind", "Any deviation", KINDS, filters.kind);
  drawOptions(
    "activity",
    "Any activity",
    [...activities].sort().map((name) => [name, name]),
    filters.activity,
  );
  const narrowed = Object.values(filters).some(Boolean),
    all = tallies.reduce((sum, [, , count]) => sum + count, 0);
  byId("reset").hidden = !narrowed;
  const extent = live
    ? `${counted(entries.length, "case")}, the latest first`
    : all > entries.length
      ? `the worst ${number(entries.length)} of ${number(all)}`
      : `${number(entries.length)}, the worst first`;
  show(
    "count",
    narrowed
      ? `${number(listed.length)} of ${number(entries.length)}`
      : withList
        ? extent
        : "paused while you point at it",
  );
  if (withList)
    drawList(listed, {
      live,
      clock,
      chosen: chosen?.key,
      choose,
      most,
      more: () => {
        most += ROWS;
        draw();
      },
      whenEmpty: whenEmpty(),
    });
}

function take(next) {
  const first = !clock,
    earlier = first ? [] : view.alerts,
    alerts = [...earlier, ...next.alerts];
  view = { ...next, maps: next.maps ?? view.maps, alerts: alerts.slice(Math.max(alerts.length - next.kept, 0)) };
  entries = entriesOf(view.alerts);
  clock ??= clockIn(view.timezone);
  const model = view.overview.model ?? view.alerts.at(-1)?.data.model;
  show(
    "state",
    live && html("span", { class: view.problem ? "state stalled" : "state cleared" }, view.problem ? "Stale" : "Live"),
    `${model ? `Model ${model}` : "No model yet"} · times in ${view.timezone}`,
  );
  warn(view.problem && `This page is out of date: ${view.problem}`);
  if (first) return openAddress();
  draw(!pointing || !byId("list").querySelector(".row")); // a row must not slide away under the pointer
}

function openAddress() {
  const key = keyInAddress();
  chosen = entries.find((entry) => entry.key === key);
  if (key?.startsWith("case=") && !chosen) filters = { ...NO_FILTERS, search: (byId("search").value = key.slice(5)) };
  draw();
}

function warn(words) {
  byId("problem").hidden = !words;
  show("problem", words);
}

async function poll() {
  let next = null;
  try {
    if (!document.hidden || !view) {
      next = await (
        await fetch(`view.json?after=${view?.cursor ?? ""}`, { signal: AbortSignal.timeout(60_000) })
      ).json();
    }
  } catch {
    warn("This page is out of date: the daemon does not answer. Trying again.");
    show("state", html("span", { class: "state stalled" }, "Stale"));
  }
  setTimeout(poll, POLL_MILLISECONDS);
  if (next) take(next);
}

show("subject", live ? "pipeline" : "report on");
show("basis", live ? "in the cases that alert" : "in the anomalous cases");
show("list-title", live ? "Alerts" : "Anomalous cases");
byId("type").hidden = !live;
for (const name of Object.keys(NO_FILTERS))
  byId(name).addEventListener("input", () => filter({ [name]: byId(name).value }));
byId("reset").addEventListener("click", () => {
  byId("search").value = "";
  filter(NO_FILTERS);
});
byId("enlarge").addEventListener("click", () => {
  byId("enlarge").setAttribute("aria-pressed", document.body.classList.toggle("enlarged"));
  draw();
});
byId("list").addEventListener("mouseenter", () => {
  pointing = true;
});
byId("list").addEventListener("mouseleave", () => {
  pointing = false;
});
addEventListener("resize", () => draw());
addEventListener("hashchange", openAddress);
if (live) poll();
else take(view);
