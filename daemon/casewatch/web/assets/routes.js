// The curves of the process map.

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
