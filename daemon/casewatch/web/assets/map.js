// The process map. The server places the boxes; deviations and the chosen case's path are drawn on them here.

const LEVEL_NAMES = [[], ["Main", "All"], ["Main", "More", "Most"]];
const LEGIBLE_SCALE = 0.92, // unless the reader zooms out, the map scrolls rather than shrink below this
  GUTTER = 36,
  MOST_DETOURS = 4;

let zoom = null, // a scale, "fit", or null for the largest that is both legible and as whole as can be
  drawnScale = 1;

function listenToZoom(redraw) {
  const by = (factor) => {
    zoom = Math.min(Math.max(drawnScale * factor, 0.2), 3);
    redraw();
  };
  byId("larger").addEventListener("click", () => by(1.25));
  byId("smaller").addEventListener("click", () => by(0.8));
  byId("fit").addEventListener("click", () => ((zoom = "fit"), redraw()));
  const onWheel = (event) => event.ctrlKey && (event.preventDefault(), by(Math.exp(-event.deltaY / 400)));
  byId("map").addEventListener("wheel", onWheel, { passive: false });
}

// The same boxes and arrows, with the counts of these cases in place of all traffic's.
function recounted(map, entries, numbers) {
  const cases = new Map(),
    moves = new Map();
  const add = (counts, key) => counts.set(key, (counts.get(key) ?? 0) + 1);
  for (const { shown, first } of entries) {
    for (const name of new Set([...shown.data.trace, stepOf(first)])) add(cases, name);
    for (const { key } of pathOf(shown.data, numbers)) add(moves, key);
  }
  return {
    ...map,
    boxes: map.boxes.map((box) => ({ ...box, shown: cases.get(box.activity) ?? 0 })),
    moves: map.moves.map((move) => ({ ...move, shown: moves.get(`${move.source} ${move.target}`) ?? 0 })),
  };
}

function drawMove(map, move, route, taken) {
  const share = Math.min(move.count / map.boxes[0].cases, 1),
    tone = taken ? "taken" : "";
  const names = [move.source, move.target].map((box) => map.boxes[box].activity ?? ["start", "end"][box]);
  const line = { d: curve(route), "stroke-width": 1 + 3 * Math.sqrt(share), "marker-end": `url(#head${tone})` };
  return svg(
    "path",
    { class: `move ${tone}`, ...line },
    svg("title", {}, `${names.join(" → ")}: ${counted(move.count, "time")} in closed cases`),
  );
}

// The busiest moves get their count first. One with no free spot beside it keeps it in its tooltip.
function drawCounts({ boxes, moves }, routes) {
  const used = boxes.map(({ centre, size }) => [...centre, ...size]);
  const free = ([x, y, w, h]) =>
    used.every(([a, b, c, d]) => 2 * Math.abs(x - a) >= w + c || 2 * Math.abs(y - b) >= h + d);
  const count = (at) => moves[at].shown ?? moves[at].count;
  return [...moves.keys()]
    .filter(count)
    .sort((a, b) => count(b) - count(a))
    .map((at) => {
      const [from, to] = routes[at],
        words = number(count(at)),
        width = 7.5 * words.length + 2;
      const spots = [...routes[at].slice(1, -1), [(from[0] + to[0]) / 2, (from[1] + to[1]) / 2]];
      const sides = Math.abs(from[0] - to[0]) > 60 ? [0, 1, -1] : [1, -1]; // on a flat line, or beside a steep one
      const spot = spots
        .flatMap(([x, y]) => sides.map((side) => [x + side * (width / 2 + 5), y, width, 12]))
        .find(free);
      if (spot) used.push(spot);
      return (
        spot &&
        svg(
          "g",
          { class: "traffic", transform: `translate(${spot[0]} ${spot[1]})` },
          svg("rect", { x: -width / 2, y: -6, width, height: 12, rx: 3 }),
          svg("text", { y: 4 }, words),
        )
      );
    });
}

function drawBox(box, at, { places, activity, record, choose }, shorten) {
  const [width, height] = box.size,
    [x, y] = [box.centre[0] - width / 2, box.centre[1] - height / 2];
  if (box.activity === null) {
    const label = svg("text", { x: box.centre[0], y: box.centre[1] + 4 }, ["Start", "End"][at]);
    return svg("g", { class: "terminal" }, svg("rect", { x, y, width, height, rx: height / 2 }), label);
  }
  const wrong = places.get(box.activity) ?? 0,
    share = wrong / Math.max(1, ...places.values());
  const heat = share > 0.6 ? "hot" : share > 0.2 ? "warm" : "";
  const title = [
    box.activity,
    `in ${counted(box.cases, "closed case")}`,
    box.repeats && `followed itself ${counted(box.repeats, "time")}`,
    wrong && `where ${counted(wrong, "case")} went wrong`,
  ]
    .filter(Boolean)
    .join("\n");
  const blamed = record?.deviations.some((each) =>
    (each.kind === "skip" ? each.expected : [each.activity]).includes(box.activity),
  );
  const tone = blamed ? "blamed" : record?.trace.includes(box.activity) ? "taken" : "";
  const button = html(
    "button",
    {
      class: `box ${heat} ${tone}`,
      title,
      "data-key": box.activity,
      "aria-pressed": box.activity === activity,
      onclick: () => choose(box.activity),
    },
    html("bdi", {}, shorten(box.activity)),
    html("small", {}, number(box.shown ?? box.cases)),
  );
  const wide = 12 + 7 * number(wrong).length;
  const badge =
    wrong &&
    svg(
      "g",
      { class: "badge", transform: `translate(${x + width - 4} ${y - 1})` },
      svg("rect", { x: -wide / 2, y: -9, width: wide, height: 18, rx: 9 }),
      svg("text", { y: 4 }, number(wrong)),
    );
  return svg("g", {}, svg("foreignObject", { x, y, width, height }, button), badge);
}

// The chosen case's moves between the boxes that are shown. One is wrong if a deviation lies on it.
function pathOf({ trace, closed_by: closed, deviations }, numbers) {
  const strays = deviations.filter((each) => !each.field).map((each) => each.position);
  const stops = [[0, -1], ...trace.map((name, at) => [numbers.get(name), at]).filter(([box]) => box)];
  if (closed) stops.push([1, trace.length]);
  return stops.slice(1).map(([target, to], at) => {
    const [source, from] = stops[at];
    return {
      source,
      target,
      key: `${source} ${target}`,
      wrong: strays.some((position) => from < position && position <= to),
    };
  });
}

// Its moves that have no arrow go from side to side of the boxes. Of many, only the wrong ones do.
function drawDetours({ boxes, moves }, path) {
  const drawn = new Set(moves.map(({ source, target }) => `${source} ${target}`));
  const detours = path.filter(({ source, target, key }) => source !== target && !drawn.has(key));
  return detours
    .filter(({ wrong }) => wrong || detours.length <= MOST_DETOURS)
    .map(({ source, target, wrong }) => {
      const [a, b] = [boxes[source], boxes[target]],
        across = b.centre[0] - a.centre[0],
        tone = wrong ? "wrong" : "taken";
      const [leaves, enters] = Math.abs(across) > a.size[0] ? [Math.sign(across), -Math.sign(across)] : [-1, -1];
      const [x, y] = [a.centre[0] + (leaves * a.size[0]) / 2, a.centre[1] + 7];
      const [toX, toY] = [b.centre[0] + enters * (b.size[0] / 2 + 6), b.centre[1] - 7];
      const far =
        leaves === enters ? Math.min(x, toX) - Math.min(30 + Math.abs(toY - y) / 6, 2.2 * GUTTER) : (x + toX) / 2;
      return svg("path", {
        class: `move detour ${tone}`,
        d: `M${x} ${y}C${far} ${y} ${far} ${toY} ${toX} ${toY}`,
        "marker-end": `url(#head${tone})`,
      });
    });
}

function drawMap(maps, level, marks, chooseLevel) {
  const plain = maps[Math.min(level, maps.length - 1)];
  show(
    "detail",
    (LEVEL_NAMES[maps.length - 1] ?? []).map((name, at) =>
      html("button", { "data-key": name, "aria-pressed": maps[at] === plain, onclick: () => chooseLevel(at) }, name),
    ),
  );
  if (!plain) {
    show("legend");
    return show("map", html("p", { class: "empty" }, "The map appears when the first case closes."));
  }
  const numbers = new Map(plain.boxes.map((box, at) => [box.activity, at])),
    map = marks.counted ? recounted(plain, marks.counted, numbers) : plain,
    shorten = shortener([...numbers.keys()].filter(Boolean), 30);
  const path = marks.record ? pathOf(marks.record, numbers) : [],
    taken = new Set(path.map(({ key }) => key)),
    routes = routesOf(map);
  const moves = map.moves.map((move, at) =>
    drawMove(map, move, routes[at], taken.has(`${move.source} ${move.target}`)),
  );
  const heads = ["", "taken", "wrong"].map((tone) =>
    svg(
      "marker",
      {
        id: `head${tone}`,
        class: tone,
        markerUnits: "userSpaceOnUse",
        markerWidth: 8,
        markerHeight: 10,
        refX: 1,
        refY: 5,
        orient: "auto",
      },
      svg("path", { d: "M0 0 7 5 0 10z" }),
    ),
  );
  const elsewhere = [...marks.places].reduce((sum, [name, count]) => sum + (numbers.has(name) ? 0 : count), 0);
  show(
    "legend",
    `Numbers are of ${marks.counted ? counted(marks.counted.length, "listed case") : counted(map.boxes[0].cases, "closed case")}. `,
    html("b", { class: "bad" }, "Red"),
    ": those that went wrong there. ",
    html("b", { class: "chosen" }, "Blue"),
    ": the chosen case, dashed where few others go. ",
    `The arrows carry ${percent(map.moves_shown)} of the traffic`,
    map.activities_left_out
      ? `, and pass over ${counted(map.activities_left_out, "rarer activity", "rarer activities")}`
      : "",
    elsewhere ? `. ${counted(elsewhere, "case")} went wrong at steps that are not shown.` : ".",
  );
  const room = byId("map"),
    width = map.width + GUTTER,
    fit = Math.min((room.clientWidth - 4) / width, 1.1);
  const whole = Math.min(fit, (room.clientHeight - 6) / map.height),
    scale = zoom === "fit" ? whole : (zoom ?? Math.max(whole, LEGIBLE_SCALE));
  const middle = (room.scrollLeft + room.clientWidth / 2) / room.scrollWidth,
    before = room.scrollWidth;
  drawnScale = scale;
  show(
    "map",
    svg(
      "svg",
      { viewBox: `${-GUTTER} 0 ${width} ${map.height}`, width: width * scale, height: map.height * scale },
      heads,
      moves,
      drawDetours(map, path),
      drawCounts(map, routes),
      map.boxes.map((box, at) => drawBox(box, at, marks, shorten)),
    ),
  );
  if (room.scrollWidth !== before) room.scrollLeft = middle * room.scrollWidth - room.clientWidth / 2;
}
