// The header: whether the pipeline is working, and what is wrong if it is not.

function healthOf({ problem, status }) {
  if (problem) return ["Out of date", `This page is out of date: ${problem}.`];
  if (!status) return ["Connecting"];
  if (status.unheard === null) return ["Not answering", "No replica answers, so no case is being watched."];
  if (status.unheard)
    return [
      "Not answering",
      `No replica answers for ${counted(status.unheard, "partition")}. Those cases are waiting.`,
    ];
  if (status.refusals.length && !status.events) return ["Refusing every message"];
  if (status.silent) return ["Input silent", "Events have stopped arriving."];
  if (!status.events && !status.open_cases) return ["Waiting for events"];
  return [status.warmup_cases ? "Learning" : "Live"];
}

// Only the replicas know that, so it is asked of them and not guessed from the alerts.
const isCurrent = ({ problem, status }) => !problem && status?.unheard === 0;

function drawStatus(view) {
  const { status, findings, timezone } = view;
  const banners = (lines) =>
    show(
      "problems",
      lines.filter(Boolean).map((line) => html("p", { class: "banner" }, line)),
    );
  if (findings) {
    show("state", `Model ${findings.model} · times in ${timezone}`);
    return banners(findings.caveats);
  }
  const [health, trouble] = healthOf(view),
    known = isCurrent(view);
  const tone = { Live: "cleared", Learning: "drift", Connecting: "drift", "Waiting for events": "drift" }[health];
  const progress = () =>
    `${number(Math.min(status.closed_cases, status.warmup_cases))} of ${number(status.warmup_cases)}`;
  const facts = known && [
    `${counted(status.events, "event")} read`,
    counted(status.open_cases, "open case"),
    status.filtered && `${number(status.filtered)} filtered out`,
    status.lag > 1000 && `${counted(status.lag, "message")} behind`,
    status.model && `model ${status.version} (${status.model})`,
    status.warmup_cases && `first learned model: ${progress()} cases closed`,
    view.alerts_age > 10 && `alerts as of ${duration(view.alerts_age)} ago`,
    counted(status.replicas, "replica"),
  ];
  show(
    "state",
    html("span", { class: `state ${tone ?? ""}` }, health),
    [...(facts || []), `times in ${timezone}`].filter(Boolean).join(" · "),
  );
  const refusals = (known ? status.refusals : []).map(({ cause, count, reason }) => [
    html("b", {}, `${counted(count, "message")} refused`),
    ` (${cause})`,
    reason && [": ", html("bdi", {}, reason)],
  ]);
  banners([trouble, ...refusals.slice(0, 3), refusals.length > 3 && "The dead letters topic has the other refusals."]);
}
