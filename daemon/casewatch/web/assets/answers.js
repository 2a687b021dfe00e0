// Answering an alert, and accepting an incident. The fields stay in the page, so that a refresh loses no typing.

const DECISIONS = new Map([
  ["acknowledged", ["Acknowledge", "Someone is looking into it"]],
  ["confirmed", ["Confirm", "It is true: cases like it are never learned as normal"]],
  ["rejected", ["Reject", "It is false: its like stops alerting. A second value of a field frees it at that step"]],
  ["undone", ["Undo", "Take the answer back"]],
]);

// Each as [label, title, path, body].
function choicesFor(alert, answer) {
  const { rule, deviations = [] } = alert.data,
    learned = !rule && deviations.some((each) => each.check !== "declared");
  const allowed = { acknowledged: !answer, confirmed: true, rejected: learned, undone: answer };
  return [...DECISIONS]
    .filter(([decision]) => allowed[decision] && decision !== answer?.decision)
    .map(([decision, words]) => [...words, "answer", { alert: alert.id, decision }]);
}

function choicesOn({ state, data: { incident } }) {
  if (state === "resolved") return [];
  return state === "accepted"
    ? [["Undo acceptance", "Treat it as wrong again", "accept", { incident, undo: true }]]
    : [["Accept as normal", "Models may learn from its cases", "accept", { incident }]];
}

async function post(path, body) {
  const [by, note, token] = ["by", "note", "token"].map((id) => byId(id).value.trim());
  if (!by) throw new Error("Give your name, which is kept with the answer.");
  const headers = { "Content-Type": "application/json", ...(token && { Authorization: `Bearer ${token}` }) };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify({ ...body, by, note }) });
  if (!response.ok) throw new Error(await response.text());
  localStorage.setItem("casewatch.by", by);
  byId("note").value = "";
  return response.json();
}

function drawChoices(choices, access, done) {
  byId("answer").hidden = !choices.length;
  byId("fields").hidden = access === "read-only";
  byId("token").hidden = access !== "token";
  const button = ([label, title, path, body]) => {
    const onclick = async () => {
      show("outcome", "Saving…");
      byId("choices").inert = true;
      try {
        done(await post(path, body));
        show("outcome", "Saved.");
      } catch (error) {
        show("outcome", html("span", { class: "bad" }, sentence(error.message)));
      }
      byId("choices").inert = false;
    };
    return html("button", { title, "data-key": JSON.stringify(body), onclick }, label);
  };
  show(
    "choices",
    access === "read-only"
      ? html("p", { class: "note" }, "Read-only from here. To answer, set web.token or use the command line.")
      : choices.map(button),
  );
}
