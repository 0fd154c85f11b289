"use strict";
// Records are only ever set as text, never as markup.

const KEYS = { y: "1", n: "0", u: "unsure" };
const byId = (id) => document.getElementById(id);
let state = null;
let turn = Promise.resolve();
let isSending = false;
let clustersShown = null; // the fit that they are from

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

async function ask(path, body) {
  const headers = { "Content-Type": "application/json" };
  const sent = body && { method: "POST", headers, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, sent).catch(() => {
    throw new Error("The server does not answer. All that you answered before is saved.");
  });
  const answer = await response.json().catch(() => ({ detail: "The server failed to save that." }));
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

// One at a time, so that an older state never replaces a newer one.
function update(path, body) {
  turn = turn.then(async () => {
    try {
      const earlier = state;
      state = await ask(path, body);
      if (body || !earlier) byId("error").hidden = true;
      await show(earlier);
    } catch (error) {
      byId("error").textContent = error.message;
      byId("error").hidden = false;
      if (body) update("state"); // another window may have moved on
    }
  });
  return turn;
}

// A key that is pressed before the next pair shows must not answer it unseen.
async function send(path, body) {
  if (isSending) return;
  isSending = true;
  await update(path, body);
  isSending = false;
}

function answer(label) {
  if (state?.pair) send("answer", { records: state.pair.records, label });
}

const counted = (count, one, many) => `${count.toLocaleString("en")} ${count === 1 ? one : many}`;

async function show(earlier) {
  const fitting = state.fitting ? " · learning…" : "";
  const counts = [counted(state.answers, "answer", "answers"), counted(state.matches, "match", "matches")];
  byId("progress").textContent = `${state.file}: ${counts.join(", ")}${fitting}`;
  for (const name of ["summary", "estimate", "advice", "last"]) byId(name).textContent = state[name];
  byId("contradictions").replaceChildren(...state.contradictions.map((one) => element("li", one)));
  byId("show-clusters").hidden = !state.has_clusters;
  byId("undo").disabled = !state.can_undo;
  for (const button of document.querySelectorAll("[data-label]")) button.disabled = !state.pair;
  const idle = state.fitting ? "Choosing the next pairs…" : "No pair is left to ask about.";
  byId("question").textContent = state.pair ? "Are these the same?" : idle;
  if (!earlier || String(earlier.pair?.records) !== String(state.pair?.records)) showPair(state.pair);
  if (!byId("clusters").hidden && !state.fitting && clustersShown !== state.fit) await showClusters();
}

function showPair(pair) {
  const table = byId("pair");
  table.hidden = byId("why").hidden = !pair;
  byId("why").open = false; // the model's opinion would sway the next answer
  if (!pair) return;
  const cell = (pieces) =>
    element("td", ...pieces.map(([text, differs]) => (differs ? element("mark", text) : text)));
  table.tHead.replaceChildren(element("tr", ...["id", ...pair.ids].map((id) => element("th", id))));
  table.tBodies[0].replaceChildren(
    ...pair.fields.map((one) => element("tr", element("th", one.name), cell(one.left), cell(one.right))),
  );
  const withheld = "This pair was drawn at random for the estimate, so the model keeps its opinion to itself.";
  byId("why").lastChild.replaceChildren(pair.reasons ? waterfall(pair.reasons) : element("p", withheld));
}

// Each bar starts where the one above it ends, and the last is their sum.
function waterfall(reasons) {
  let sum = 0;
  const steps = reasons.map(([name, part]) => [name, sum, (sum += part)]);
  steps.push(["sum, as log-odds", 0, sum]);
  const ends = [0, ...steps.map((step) => step[2])];
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  const share = (size) => `${(100 * size) / (high - low || 1)}%`;
  const rows = steps.map(([name, from, to]) => {
    const bar = Object.assign(element("span"), { className: to < from ? "against" : "for" });
    Object.assign(bar.style, { marginLeft: share(Math.min(from, to) - low), width: share(Math.abs(to - from)) });
    const part = (to < from ? "−" : "+") + Math.abs(to - from).toFixed(1);
    return element("tr", element("th", name), element("td", part), element("td", bar));
  });
  return element("table", ...rows);
}

async function showClusters() {
  const { groups, fit } = await ask("clusters");
  clustersShown = fit;
  byId("clusters").replaceChildren(
    ...Object.entries(groups).flatMap(([title, clusters]) => [
      element("h2", `The ${title} clusters`),
      ...clusters.map(clusterView),
      ...(clusters.length ? [] : [element("p", "There are none.")]),
    ]),
  );
}

function clusterView({ size, title, records, copies, columns, cells }) {
  const boxes = records.map(() => Object.assign(element("input"), { type: "checkbox" }));
  for (const box of boxes) box.setAttribute("aria-label", "This row does not belong");
  const head = element("tr", element("th"), ...columns.map((name) => element("th", name)));
  const rows = cells.map((row, at) => {
    const tick = element("label", boxes[at], copies[at] > 1 ? ` ×${copies[at]}` : "");
    const own = row.map((text) => element("td", element("span", text)));
    return element("tr", element("td", tick), ...own);
  });
  const those = (ticked) => records.filter((_, at) => boxes[at].checked === ticked);
  const button = Object.assign(element("button", "Split off the ticked rows"), { disabled: true });
  const table = element("table", head, ...rows);
  table.addEventListener("change", () => (button.disabled = !those(true).length || !those(false).length));
  button.addEventListener("click", () => {
    button.disabled = true;
    send("split", { leaving: those(true), staying: those(false) });
  });
  const shown = copies.reduce((sum, count) => sum + count);
  const note = shown < size ? `The ${shown} least certain rows are shown.` : "";
  const summary = element("summary", element("b", counted(size, "row", "rows")), " ", title);
  return element("details", summary, element("div", table), element("footer", button, note));
}

for (const name of ["pairs", "clusters"]) {
  byId(`show-${name}`).addEventListener("click", () => {
    for (const other of ["pairs", "clusters"]) {
      byId(other).hidden = other !== name;
      byId(`show-${other}`).setAttribute("aria-pressed", other === name);
    }
    update("state");
  });
}
for (const button of document.querySelectorAll("[data-label]")) {
  button.addEventListener("click", () => answer(button.dataset.label));
}
byId("undo").addEventListener("click", () => send("undo", {}));
document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  if (key in KEYS && !byId("pairs").hidden) answer(KEYS[key]);
  if (key === "z") send("undo", {});
});
update("state");
setInterval(() => (!state || state.fitting) && update("state"), 400);
