// The address holds what is open and the filters, so that a link, a reload and Back all show the same.

const OPENABLE = ["case", "incident", "pattern", "alert"];
const NO_FILTERS = { search: "", type: "", kind: "", activity: "" };

function split(key) {
  const cut = key.indexOf("=");
  return [key.slice(0, cut), key.slice(cut + 1)];
}

function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1)),
    what = OPENABLE.find((name) => given.get(name));
  return {
    opened: what ? `${what}=${given.get(what)}` : null,
    filters: Object.fromEntries(Object.keys(NO_FILTERS).map((name) => [name, given.get(name) ?? ""])),
  };
}

function writeAddress({ opened, filters }, replace) {
  const pairs = [...(opened ? [split(opened)] : []), ...Object.entries(filters).filter(([, value]) => value)];
  const hash = `#${new URLSearchParams(pairs)}`;
  if (hash !== (location.hash || "#")) history[replace ? "replaceState" : "pushState"](null, "", hash);
}
