// The strip at the top: figures, the commonest deviations, and the distribution of scores.

const MOST_BARS = 100;

function drawFigures(overview, live) {
  const figure = (value, label, tone = "") => html("div", { class: `figure ${tone}` }, html("b", {}, value), label);
  const { cases, scored, anomalous, suppressed, median_duration: median } = overview;
  show("figures-title", live ? "The latest closed cases" : "All cases");
  show(
    "figures",
    figure(number(cases), cases === 1 ? "case" : "cases"),
    figure(median === null ? "–" : duration(median / 1000), "median duration"),
    figure(
      scored ? number(anomalous) : "–",
      `anomalous${suppressed ? `; ${number(suppressed)} suppressed` : ""}`,
      "bad",
    ),
    figure(scored ? percent(anomalous / scored) : "–", "anomaly rate", "bad"),
  );
}

function drawRanking(id, counts, label, chosen, choose) {
  const most = Math.max(...counts.values());
  const rows = [...counts].slice(0, MOST_BARS).map(([key, count]) =>
    html(
      "button",
      {
        class: "bar",
        title: KINDS.get(key) ?? key,
        "data-key": key,
        "aria-pressed": key === chosen,
        onclick: () => choose(key),
      },
      html("bdi", {}, label(key)),
      svg("svg", { "aria-hidden": true }, svg("rect", { width: `${(100 * count) / most}%`, height: "100%", rx: 2 })),
      html("span", {}, number(count)),
    ),
  );
  show(id, rows.length ? rows : html("p", { class: "empty" }, "No deviation to count."));
}

function drawScores({ scored, scores }) {
  const { normal } = scores;
  if (!scored) return show("scores", html("p", { class: "empty" }, "No closed case has a score yet."));
  const [left, floor, tall, wide] = [44, 100, 94, 15];
  const most = Math.max(...Object.values(scores).flat()),
    height = (count) => (tall * Math.log1p(count)) / Math.log1p(most);
  const text = (x, y, anchor, words, tone = "") => svg("text", { x, y, "text-anchor": anchor, class: tone }, words);
  const parts = [];
  for (let level = 1; level <= most; level *= 10) {
    const y = floor - height(level);
    parts.push(
      svg("path", { d: `M${left} ${y}h${wide * normal.length}` }),
      text(left - 4, y + 3, "end", number(level)),
    );
  }
  normal.forEach((_, bin) => {
    const range = `${(bin / normal.length).toFixed(2)} to ${((bin + 1) / normal.length).toFixed(2)}`;
    const bars = Object.entries(scores)
      .map(([tone, counts]) => [tone, counts[bin]])
      .filter(([, count]) => count);
    bars.forEach(([tone, count], at) => {
      const width = (wide - 2) / bars.length,
        x = left + bin * wide + 1 + at * width;
      const title = svg("title", {}, `${counted(count, `${tone} case`)} scoring ${range}`);
      parts.push(svg("rect", { class: tone, x, y: floor - height(count), width, height: height(count) }, title));
    });
  });
  const right = left + wide * normal.length;
  parts.push(text(left, 114, "start", "0  normal"), text((left + right) / 2, 114, "middle", "0.5"));
  parts.push(text(right, 114, "end", "anomalous  1", "anomalous"));
  show("scores", svg("svg", { viewBox: `0 0 ${right} 118`, role: "img", "aria-label": "Cases by score" }, parts));
}
