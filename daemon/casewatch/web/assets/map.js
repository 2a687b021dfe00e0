// The process map. The server places the boxes; deviations and the chosen case's path are drawn on them here.

const LEVEL_NAMES = [[], ["Main", "All"], ["Main", "More", "Most"]];
const SMALLEST_SCALE = 0.64,
  GUTTER = 36,
  MOST_DETOURS = 4;

// Where each move meets its boxes. Those on one side of a box are spread along it, in the order of their headings.
function routesOf({ boxes, moves }) {
  const routes = moves.map((move) => [boxes[move.source].centre, ...move.bends, boxes[move.target].centre]);
  const sides = new Map();
  moves.forEach(({ source, target }, at) => {
    const route = routes[at];
    for (const [box, end, toward] of [
      [source, 0, route[1]],
      [target, route.length - 1, route.at(-2)],
    ]) {
      const side = Math.sign(toward[1] - route[end][1]),
        key = `${box} ${side}`;
      sides.set(key, [...(sides.get(key) ?? []), { box: boxes[box], route, end, side, x: toward[0], at }]);
    }
  });
  for (const ports of sides.values()) {
    ports
      .sort((a, b) => a.x - b.x || a.at - b.at)
      .forEach(({ box, route, end, side }, at) => {
        const step = Math.min(44, (box.size[0] - 20) / ports.length);
        route[end] = [
          box.centre[0] + (at - (ports.length - 1) / 2) * step,
          box.centre[1] + side * (box.size[1] / 2 + (end ? 6 : 0)),
        ];
      });
  }
  moves.forEach(({ source, target }, at) => {
    // a short move between boxes in one column runs straight
    const [from, to] = routes[at],
      [a, b] = [boxes[source], boxes[target]];
    if (routes[at].length > 2 || Math.abs(a.centre[0] - b.centre[0]) > 12) return;
    const crowd = (box, side) => sides.get(`${box} ${side}`).length,
      side = Math.sign(to[1] - from[1]);
    if (source > 1 && crowd(source, side) === 1) from[0] = to[0];
    else if (target > 1 && crowd(target, -side) === 1) to[0] = from[0];
  });
  return routes;
}

// Upright while it passes a row of boxes, and curved between rows.
function curve(route) {
  const half = 14 * Math.sign(route[1][1] - route[0][1]);
  let [x, y] = route[0],
    path = `M${x} ${y}`;
  route.slice(1).forEach(([toX, toY], at) => {
    const passing = at < route.length - 2,
      end = passing ? toY - half : toY,
      middle = (y + end) / 2;
    path += `C${x} ${middle} ${toX} ${middle} ${toX} ${end}`;
    [x, y] = [toX, passing ? toY + half : toY];
    if (passing) path += `V${y}`;
  });
  return path;
}

function drawMove(map, move, route, taken) {
  const share = Math.min(move.count / map.boxes[0].cases, 1),
    tone = taken ? "taken" : "";
  const names = [move.source, move.target].map((box) => map.boxes[box].activity ?? ["start", "end"][box]);
  const line = { d: curve(route), "stroke-width": 1 + 3 * Math.sqrt(share), "marker-end": `url(#head${tone})` };
  return svg(
    "path",
    { class: `move ${tone}`, ...line },
    svg("title", {}, `${names.join(" → ")}: ${counted(move.count, "time")}`),
  );
}

// The busiest moves get their count first. One with no free spot beside it keeps it in its tooltip.
function drawCounts({ boxes, moves }, routes) {
  const used = boxes.map(({ centre, size }) => [...centre, ...size]);
  const free = ([x, y, w, h]) =>
    used.every(([a, b, c, d]) => 2 * Math.abs(x - a) >= w + c || 2 * Math.abs(y - b) >= h + d);
  return [...moves.keys()]
    .sort((a, b) => moves[b].count - moves[a].count)
    .map((at) => {
      const [from, to] = routes[at],
        words = number(moves[at].count),
        width = 6.5 * words.length + 2;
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

function drawBox(box, at, { places, activity, trace, blamed, choose }) {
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
    `in ${counted(box.cases, "case")}`,
    box.repeats && `followed itself ${counted(box.repeats, "time")}`,
    wrong && `where ${counted(wrong, "case")} went wrong`,
  ]
    .filter(Boolean)
    .join("\n");
  const tone = blamed.has(box.activity) ? "blamed" : trace.includes(box.activity) ? "taken" : "";
  const button = html(
    "button",
    {
      class: `box ${heat} ${tone}`,
      title,
      "data-key": box.activity,
      "aria-pressed": box.activity === activity,
      onclick: () => choose(box.activity),
    },
    html("bdi", {}, box.activity),
    html("small", {}, number(box.cases)),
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
function pathOf({ trace, closed, strays }, numbers) {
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
  const map = maps[Math.min(level, maps.length - 1)];
  show(
    "detail",
    (LEVEL_NAMES[maps.length - 1] ?? []).map((name, at) =>
      html("button", { "data-key": name, "aria-pressed": maps[at] === map, onclick: () => chooseLevel(at) }, name),
    ),
  );
  if (!map) {
    show("legend");
    return show("map", html("p", { class: "empty" }, "The map appears when the first case closes."));
  }
  const numbers = new Map(map.boxes.map((box, at) => [box.activity, at]));
  const path = pathOf(marks, numbers),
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
    html("b", { class: "bad" }, "Red"),
    ": cases that went wrong there. ",
    html("b", { class: "chosen" }, "Blue"),
    ": the chosen case, dashed where few others go. ",
    `The arrows carry ${percent(map.moves_shown)} of the traffic`,
    map.activities_left_out
      ? `, and pass over ${counted(map.activities_left_out, "rarer activity", "rarer activities")}`
      : "",
    elsewhere ? ` where ${counted(elsewhere, "case")} went wrong.` : ".",
  );
  const room = byId("map"),
    width = map.width + GUTTER,
    fit = Math.min((room.clientWidth - 4) / width, 1.1);
  const whole = Math.min(fit, (room.clientHeight - 6) / map.height),
    scale = Math.max(whole > SMALLEST_SCALE ? whole : Math.min(fit, 1), SMALLEST_SCALE);
  show(
    "map",
    svg(
      "svg",
      { viewBox: `${-GUTTER} 0 ${width} ${map.height}`, width: width * scale, height: map.height * scale },
      heads,
      moves,
      drawDetours(map, path),
      drawCounts(map, routes),
      map.boxes.map((box, at) => drawBox(box, at, marks)),
    ),
  );
}
