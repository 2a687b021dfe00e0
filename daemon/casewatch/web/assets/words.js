// Elements, and numbers and times in words. Users' text only ever enters the page as a text node or an attribute.

const KINDS = new Map(
  Object.entries({
    skip: "Skipped step",
    insert: "Unexpected step",
    rework: "Repeated step",
    early: "Step out of order: early",
    late: "Step out of order: late",
    attribute: "Unusual value",
    timing: "Unusual timing",
  }),
);
const STATES = new Map(
  Object.entries({
    deviating: "Deviating",
    stalled: "Stalled",
    due: "Nearly due",
    anomalous: "Anomalous",
    cleared: "Cleared",
    drift: "Process changed",
    silent: "Input silent",
    resumed: "Input resumed",
    unscored: "Not scored",
  }),
);
const LISTED_STATES = new Set(["deviating", "stalled", "due", "anomalous", "cleared", "drift", "silent"]);
const UNITS = [
  ["d", 86400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
];

const byId = (id) => document.getElementById(id);
const number = (value) => value.toLocaleString("en", Math.abs(value) < 1 ? { maximumSignificantDigits: 4 } : {});
const counted = (count, noun, plural = `${noun}s`) => `${number(count)} ${count === 1 ? noun : plural}`;
const percent = (share) =>
  share > 0 && share < 0.001
    ? "under 0.1%"
    : `${Math.min(100 * share, share < 1 ? 99 : 100).toFixed(share < 0.1 ? 1 : 0)}%`;
const sentence = (text) => text.replace(/^[a-z]/, (letter) => letter.toUpperCase());
const stateOf = (alert) => alert.type.split(".").pop();
// A skip belongs to the step that is missing.
const stepOf = ({ kind, expected, activity }) => (kind === "skip" && expected.length ? String(expected[0]) : activity);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Changes nothing if nothing is new, which keeps the reader's focus, selection and tooltip.
function show(id, ...children) {
  const target = byId(id),
    fresh = filled(target.cloneNode(), {}, children);
  if (target.isEqualNode(fresh)) return;
  const key = target.contains(document.activeElement) && document.activeElement.dataset.key;
  target.replaceChildren(...fresh.childNodes);
  if (key)
    [...target.querySelectorAll("[data-key]")].find((each) => each.dataset.key === key)?.focus({ preventScroll: true });
}

function duration(seconds) {
  if (seconds > 0 && seconds < 1) return `${number(Number((1000 * seconds).toPrecision(2)))} ms`;
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  const whole = Math.round(seconds),
    at = UNITS.findIndex(([, size]) => whole >= size);
  const [unit, size] = UNITS[at],
    [smaller, part] = UNITS[at + 1] ?? [];
  const count = Math.floor(whole / size),
    rest = smaller && count < 10 ? Math.floor((whole % size) / part) : 0;
  return `${number(count)} ${unit}${rest ? ` ${rest} ${smaller}` : ""}`;
}

function clockIn(timeZone) {
  const format = (options) => new Intl.DateTimeFormat("en-GB", { timeZone, ...options }).format;
  const day = { day: "numeric", month: "short" },
    minute = { hour: "2-digit", minute: "2-digit" };
  return {
    full: format({ ...day, year: "numeric", ...minute }),
    day: format({ weekday: "short", ...day, year: "numeric" }),
    second: format({ ...minute, second: "2-digit" }),
  };
}

// Shortens each of these names to about `most` characters, and keeps the part that tells it from the most similar.
function shortener(names, most) {
  const shared = (a, b) => [...a].findIndex((letter, at) => letter !== b[at]);
  const lettered = names.map((name) => [...name]);
  return (name) => {
    const letters = [...name];
    if (letters.length <= most) return name;
    const differs = Math.max(
      0,
      ...lettered.map((other) => (other.join("") === name ? 0 : shared([...letters, ""], other))),
    );
    const cut = (from, room) => letters.slice(from, from + room).join("") + (from + room < letters.length ? "…" : "");
    if (differs < most - 4) return cut(0, most - 1);
    const head = Math.floor(most / 3),
      rest = most - head - 2;
    return cut(0, head) + cut(Math.min(differs - 4, letters.length - rest), rest);
  };
}

function tally(pairs) {
  const counts = new Map();
  for (const [key, count] of pairs) counts.set(key, (counts.get(key) ?? 0) + count);
  return new Map([...counts].sort((a, b) => b[1] - a[1] || a[0].localeCompare(b[0])));
}
