// The table of the worst errors.

function score(value) {
  if (value === null) return "–";
  return Math.abs(value) < 100 ? value.toFixed(3) : value.toFixed(0);
}

// The text as nodes, with each place where a searched word stands marked.
function marked(text, words) {
  if (!words.length) return [text];
  const pattern = words.map((word) => word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")).join("|");
  return text
    .split(new RegExp(`(${pattern})`, "i"))
    .map((part, n) => (n % 2 ? element("mark", {}, part) : part));
}

// A side's first field has a column, and its others stand below that. In the CSV each has its own.
function textColumns(fields, any) {
  const columns = fields.map((field, n) => ({ ...field, value: (row) => row.texts[n], style: "text" }));
  return ["left", "right"].flatMap((side) => {
    const [first, ...others] = columns.filter((column) => column.side === side);
    const below = others.filter((column) => any(column.value));
    return [{ ...first, below }, ...below.map((column) => ({ ...column, hidden: true }))];
  });
}

function errorColumns({ fields, members, splits }) {
  const any = (value) => splits.some(({ rows }) => rows.some(value));
  const ranked = any((row) => row.rank);
  const column = (title, key, style, more) => ({ title, value: (row) => row[key], style, ...more });
  return [
    column("id", "id", "brief"),
    ranked && column("group", "group", "brief", { hidden: true }),
    ...textColumns(fields, any),
    column("label", "label", "brief"),
    column("predicted", "verdict", "brief"),
    ranked && column("rank", "rank", "number", { format: String }),
    column("off by", "miss", "number"),
    column("blend", "blend", "number strong"),
    ...members.map((title, n) => ({ title, value: (row) => row.members[n], style: "number" })),
  ].filter(Boolean);
}

function groupTable(row, { size, top }) {
  const titles = ["rank", "label", "blend", `${row.group}: the top ${top.length} of ${size}`];
  const lines = top.map(([label, value, text], n) =>
    element(
      "tr",
      { className: n + 1 === row.rank ? "leading" : "" },
      ...[String(n + 1), label, score(value), text].map((cell) =>
        element("td", { className: "typed" }, cell),
      ),
    ),
  );
  const head = element("tr", {}, ...titles.map((title) => element("th", {}, title)));
  return element("table", {}, head, ...lines);
}

function waterfall(steps) {
  const lines = steps.flatMap(([name, value, start, width, background]) => {
    const bar = element("div");
    Object.assign(bar.style, { marginLeft: `${start}%`, width: `${width}%`, background });
    return [element("span", {}, name), element("span", { className: "number" }, value), element("div", {}, bar)];
  });
  return element("div", { className: "waterfall" }, ...lines);
}

function errorCell(row, column, words) {
  const cell = element("td", { className: column.style });
  const add = (text, style) =>
    cell.append(element("div", { className: `typed clamp ${style}` }, ...marked(text, words)));
  if (column.style.startsWith("number")) cell.append((column.format ?? score)(column.value(row)));
  else add(column.value(row), "");
  for (const { value, name } of column.below ?? []) {
    if (value(row)) add(name ? `${name}: ${value(row)}` : value(row), "below");
  }
  return cell;
}

function errorLine(split, row, columns, words, attention) {
  const cells = columns.map((column) => errorCell(row, column, words));
  const line = element("tr", { className: "row", tabIndex: 0 }, ...cells);
  const toggle = () => {
    const open = line.classList.toggle("open");
    if (!row.rank && !row.why) return;
    if (!open) return line.nextSibling.remove();
    const cell = element("td", { colSpan: columns.length });
    if (row.why) cell.append(waterfall(row.why));
    if (row.rank) cell.append(groupTable(row, split.groups[row.groupKey]));
    line.after(element("tr", { className: "details" }, cell));
  };
  line.onclick = ({ target }) => !target.closest("button") && getSelection().isCollapsed && toggle();
  line.onkeydown = ({ key, target }) => void (key === "Enter" && target === line && toggle());
  if (row.why) cells[0].append(element("button", { className: "why", onclick: toggle }, "why"));
  const onclick = attention?.opener(split.title, row.id);
  if (onclick) cells[0].append(element("button", { className: "link", onclick }, "attention"));
  return line;
}

function prepareErrors(panel, attention) {
  const data = dataOf(panel);
  const columns = errorColumns(data);
  const shown = columns.filter((column) => !column.hidden);
  const texts = columns.filter((column) => !column.style.startsWith("number"));
  const titles = shown.map(({ title, style }) =>
    element("th", { className: style }, element("button", {}, title)),
  );
  const tbody = element("tbody");
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...titles)), tbody);
  const search = element("input", { type: "search", placeholder: "Search texts, ids and labels" });
  const kinds = element("select", { title: "The kind of error" });
  const count = element("p", { className: "count" });
  let split, rows, order = (all) => all;

  function refresh() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    rows = order(split.rows).filter((row) => {
      const text = texts.map((column) => column.value(row)).join("\n").toLowerCase();
      const kind = kinds.selectedIndex === 0 || row.kind === kinds.value;
      return kind && words.every((word) => text.includes(word));
    });
    tbody.replaceChildren(...rows.map((row) => errorLine(split, row, shown, words, attention)));
    const [size, wrong] = [split.size, split.wrong].map((n) => n.toLocaleString("en"));
    const kept = split.rows.length < split.wrong ? ` The worst of each kind are here, ${split.rows.length} in all.` : "";
    const matching = rows.length < split.rows.length ? ` Shown: ${rows.length}.` : "";
    count.textContent = `${wrong} of ${size} ${split.title} rows are wrong.${kept}${matching}`;
  }

  function open(at) {
    split = data.splits[at];
    const names = [...new Set(split.rows.map((row) => row.kind))].sort(collator.compare);
    kinds.replaceChildren(...["all errors", ...names].map((name) => new Option(name, name)));
    refresh();
  }

  function download() {
    const lines = rows.map((row) => columns.map((column) => column.value(row)));
    const header = columns.map((column) => column.title);
    downloadCsv(`${data.name}-errors-${split.title}.csv`, [header, ...lines]);
  }

  search.oninput = kinds.onchange = refresh;
  onSort(table, (column, direction) => {
    order = (all) => sorted(all, shown[column].value, direction);
    refresh();
  });
  const tools = [search, kinds, element("button", { onclick: download }, "Download CSV")];
  if (data.splits.length > 1) tools.push(switcher(data.splits.map(({ title }) => title), open));
  panel.querySelector(".widget").append(
    element("div", { className: "tools" }, ...tools),
    count,
    element("div", { className: "scroll" }, table),
  );
  open(0);
}
