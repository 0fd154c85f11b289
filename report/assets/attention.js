// The attention maps of one error at a time.

function prepareAttention(panel) {
  const examples = dataOf(panel);
  const options = examples.map(({ split, id, kind, texts }) =>
    new Option(`${split} · ${id} · ${kind} · ${[...(texts[0] ?? "")].slice(0, 50).join("")}`),
  );
  const choice = element("select", { title: "The row to show" }, ...options);
  const stage = element("div");

  function show() {
    const { texts, label, maps } = examples[choice.selectedIndex];
    stage.querySelectorAll(".plot").forEach((old) => Plotly.purge(old));
    const plots = maps.map(() => element("div", { className: "plot" }));
    const boxes = maps.map(({ title }, n) => element("div", {}, element("h3", {}, title), plots[n]));
    stage.replaceChildren(
      ...texts.map((text) => element("p", { className: "typed" }, text)),
      element("p", { className: "count" }, `True label: ${label}`),
      element("div", { className: "maps" }, ...boxes),
    );
    return Promise.all(
      maps.map(({ figure, columns }, n) => {
        const fitting = Math.min(170 + 26 * columns, stage.clientWidth);
        const width = Math.max(fitting, 170 + 15 * columns);
        return draw(plots[n], { ...figure, layout: { ...figure.layout, width } });
      }),
    );
  }

  // The function that shows a row's maps, if it has some.
  function opener(split, id) {
    const at = examples.findIndex((example) => example.split === split && example.id === id);
    if (at < 0) return null;
    return () => {
      choice.selectedIndex = at;
      show();
      panel.closest("section").scrollIntoView();
    };
  }

  choice.onchange = show;
  panel.querySelector(".widget").append(element("div", { className: "tools" }, choice), stage);
  return { show, opener };
}
