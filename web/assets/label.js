"use strict";
// Records are only ever set as text, never as markup.

const KEYS = { y: "1", n: "0", u: "unsure" };
const byId = (id) => document.getElementById(id);
let state = null;
let turn = Promise.resolve();
let isSending = false;
let clustersAreStale = false;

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
      show(earlier);
    } catch (error) {
      byId("error").textContent = error.message;
      byId("error").hidden = false;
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

function show(earlier) {
  const fitting = state.fitting ? " · learning…" : "";
  byId("progress").textContent =
    `${state.answers} answers, ${state.matches} of them matches, in ${state.file}${fitting}`;
  for (const name of ["summary", "estimate", "advice"]) byId(name).textContent = state[name];
  byId("contradictions").replaceChildren(...state.contradictions.map((one) => element("li", one)));
  byId("show-clusters").hidden = !state.has_clusters;
  byId("undo").disabled = !state.can_undo;
  for (const button of document.querySelectorAll("[data-label]")) button.disabled = !state.pair;
  const idle = state.fitting ? "Choosing the next pairs…" : "No pair is left to ask about.";
  byId("question").textContent = state.pair ? "Are these the same?" : idle;
  if (!earlier || String(earlier.pair?.records) !== String(state.pair?.records)) showPair(state.pair);
  if (clustersAreStale && !state.fitting) showClusters();
}

function showPair(pair) {
  const table = byId("pair");
  table.hidden = !pair;
  if (!pair) return;
  const cell = (pieces) =>
    element("td", ...pieces.map(([text, differs]) => (differs ? element("mark", text) : text)));
  table.tHead.replaceChildren(element("tr", ...["id", ...pair.ids].map((id) => element("th", id))));
  table.tBodies[0].replaceChildren(
    ...pair.fields.map((one) => element("tr", element("th", one.name), cell(one.left), cell(one.right))),
  );
}

async function showClusters() {
  clustersAreStale = false;
  const { columns, groups } = await ask("clusters");
  byId("clusters").replaceChildren(
    ...Object.entries(groups).flatMap(([title, clusters]) => [
      element("h2", `The ${title} clusters`),
      ...clusters.map((cluster) => clusterView(cluster, columns)),
      ...(clusters.length ? [] : [element("p", "There are none.")]),
    ]),
  );
}

function clusterView({ size, records, cells }, columns) {
  const boxes = records.map(() => Object.assign(element("input"), { type: "checkbox" }));
  for (const box of boxes) box.setAttribute("aria-label", "This row does not belong");
  const head = element("tr", element("th"), ...columns.map((name) => element("th", name)));
  const rows = cells.map((row, at) =>
    element("tr", element("td", boxes[at]), ...row.map((text) => element("td", text))),
  );
  const button = element("button", "Split off the ticked rows");
  button.addEventListener("click", async () => {
    const those = (ticked) => records.filter((_, at) => boxes[at].checked === ticked);
    await send("split", { leaving: those(true), staying: those(false) });
    clustersAreStale = byId("error").hidden;
  });
  const title = element("summary", `${size} rows: ${cells.at(-1).filter(Boolean).join(" · ")}`);
  return element("details", title, element("div", element("table", head, ...rows)), button);
}

for (const name of ["pairs", "clusters"]) {
  byId(`show-${name}`).addEventListener("click", () => {
    for (const other of ["pairs", "clusters"]) {
      byId(other).hidden = other !== name;
      byId(`show-${other}`).setAttribute("aria-pressed", other === name);
    }
    if (name === "clusters") showClusters();
  });
}
for (const button of document.querySelectorAll("[data-label]")) {
  button.addEventListener("click", () => answer(button.dataset.label));
}
byId("undo").addEventListener("click", () => send("undo", {}));
document.addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || byId("pairs").hidden) return;
  const key = event.key.toLowerCase();
  if (key in KEYS) answer(KEYS[key]);
  if (key === "z") send("undo", {});
});
update("state");
setInterval(() => (state?.fitting || !state?.pair || clustersAreStale) && update("state"), 400);
