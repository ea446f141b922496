// A table's search, filters, order and page are in the address, so Back and bookmarks work.

const originOf = (part) => part.querySelector("[data-origin]")?.dataset.origin;
const chosenIn = new WeakMap(); // Each table's rows, as searched, filtered and sorted.
const isServed = (part) => Boolean(part.querySelector("[data-served]"));

function columnsOf(table) {
  return [...table.querySelectorAll("th")].map((header) => {
    const [{ key, use, leadsTo }, cell] = [header.dataset, header.className];
    return {
      ...{ header, key, cell, leadsTo },
      name: header.textContent,
      menu: table.querySelector(`select[name="${key}"]`),
      isWord: cell === "word" || cell === "state",
      isShown: use === "shown",
      isSearched: cell !== "week" && (use === "shown" || use === "searched"),
      isSaved: cell !== "week" && use !== "filtered",
    };
  });
}

// `source` is the rows, or what to ask `serve` for. `leftOut` is how many more there are, if known.
async function showTable(table, source, params, leftOut = Number(table.dataset.leftOut)) {
  const part = table.closest(".part");
  const setting = (name) => params.get(table.dataset.prefix + name) ?? "";
  const columns = columnsOf(table).map((column) => ({ ...column, wanted: setting(column.key) }));
  const wish = {
    ...termsOf(setting("q"), originOf(part)),
    under: setting("under"),
    underKey: table.dataset.under,
    filters: columns.filter(({ wanted }) => wanted),
    sorted: columns.find(({ key }) => key === setting("sort").replace(/^-/, "")),
    descending: setting("sort").startsWith("-"),
    page: parseInt(setting("page")) || 0,
    size: Number(table.dataset.size),
  };
  const { under, filters, sorted, descending } = wish;
  for (const { header } of columns) header.ariaSort = null;
  if (sorted) sorted.header.ariaSort = descending ? "descending" : "ascending";
  const search = table.querySelector("input");
  if (search && search.value !== setting("q")) search.value = setting("q");
  const chips = filters.filter(({ menu }) => !menu);
  showChips(table, under ? [...chips, { key: "under", name: "Under", wanted: under }] : chips);

  const isHere = Array.isArray(source);
  const chosen = isHere ? chosenRows(source, columns, wish) : await servedRows(part, source, wish);
  chosenIn.set(table, { ...chosen, leftOut });
  for (const column of columns.filter(({ menu }) => menu)) {
    const others = filters.filter((other) => other.menu && other !== column);
    showMenu(column, filteredRows(chosen.tallied, others), leftOut ? " here" : "");
  }
  showPager(table, chosen, leftOut);
  const seen = columns.filter(({ isShown }) => isShown);
  const line = (row) => element("tr", {}, ...seen.map((column) => cellOf(row, column, part)));
  morph(table.querySelector("tbody"), element("tbody", {}, ...chosen.shown.map(line)));
  return chosen.total;
}

function cellOf(row, { key, cell, name, leadsTo }, part) {
  let content = row[key] == null ? null : CELLS[cell](row[key], part, row);
  if (leadsTo && row[key]) {
    const route = leadsTo.replace(/{(\w+)}/g, (_, other) => encodeURIComponent(row[other]));
    content = element("a", { href: `#${part.id}/${route}` }, content);
  }
  return element("td", { class: cell, "data-label": name }, content || null);
}

// Each choice counts the rows that it would give, with the search and the other filters kept.
// A row from `serve` stands for `times` rows.
function showMenu({ menu, key, name, isWord, wanted }, rows, scope) {
  const counts = new Map();
  const add = (value, { times = 1 }) => counts.set(value, (counts.get(value) ?? 0) + times);
  for (const row of rows) for (const value of valuesOf(row[key])) add(String(value), row);
  if (wanted) {
    counts.set(wanted, 0);
    for (const row of filteredRows(rows, [{ key, wanted }])) add(wanted, row);
  }
  const values = [...counts.keys()];
  if (!isWord) values.sort(collator.compare);
  const option = (value, text) => element("option", { value }, text);
  const label = (value) => `${isWord ? words(value) : value} (${commas(counts.get(value))}${scope})`;
  const choices = values.map((value) => option(value, label(value)));
  morph(menu, element("select", {}, option("", `Any ${name.toLowerCase()}`), ...choices));
  menu.value = wanted;
}

// A filter that has no menu shows as a button that takes it off.
function showChips(table, filters) {
  const chips = filters.map(({ key, name, wanted }) =>
    element("button", { name: key, title: "Take this filter off" }, `${name} ${wanted} ×`),
  );
  morph(table.querySelector(".chips"), element("span", {}, ...chips));
}

function showPager(table, { total, page, shown }, leftOut) {
  const control = (name) => table.querySelector(`[name="${name}"]`);
  const size = Number(table.dataset.size);
  const last = Math.max(Math.ceil(total / size) - 1, 0);
  // A button that was disabled would lose the focus.
  for (const [name, to] of [["back", page - 1], ["on", page + 1]]) {
    Object.assign(control(name), { hidden: !last, ariaDisabled: to < 0 || to > last, value: to });
  }
  control("save").hidden = !total;
  const scope = leftOut ? " in this file" : "";
  const rest = leftOut && isFinite(leftOut) ? `, which leaves out ${counted(leftOut, "row")}` : "";
  table.querySelector(".count")?.replaceChildren(counted(total, "row") + scope);
  const range = [page * size + 1, page * size + shown.length, total].map(commas);
  const count = total ? `${range[0]} to ${range[1]} of ${range[2]}` : "Nothing matches";
  const output = table.querySelector("output");
  if (output.textContent !== count + scope + rest) output.textContent = count + scope + rest;
}

async function saveTable(table) {
  const columns = columnsOf(table).filter(({ isSaved }) => isSaved);
  const [{ batches, leftOut }, origin] = [chosenIn.get(table), originOf(table.closest(".part"))];
  const pieces = [`${columns.map(({ key }) => key).join(",")}\r\n`];
  for await (const rows of batches()) pieces.push(new Blob([csvLines(rows, columns, origin)]));
  const href = URL.createObjectURL(new Blob(pieces, { type: "text/csv" }));
  const name = table.dataset.name.replaceAll(" ", "-") + (leftOut ? "-partial" : "");
  element("a", { href, download: `${name}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// The settings that a use of one of a table's controls changes.
function changedSettings(control) {
  if (control.name === "back" || control.name === "on") return { page: control.value };
  if (control.name !== "sort") return { [control.name]: control.value, page: "" };
  const header = control.closest("th");
  const largestFirst = header.matches(".number, .score, .minutes, .time");
  const descending = header.ariaSort ? header.ariaSort === "ascending" : largestFirst;
  return { sort: (descending ? "-" : "") + header.dataset.key, page: "" };
}
