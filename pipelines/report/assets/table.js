// A table's search, filters, order and page are in the address, so Back and bookmarks work.

const originOf = (part) => part.querySelector("[data-origin]")?.dataset.origin;
const chosenIn = new WeakMap(); // Each table's rows, as searched, filtered and sorted.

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

function showTable(table, all, params) {
  const part = table.closest(".part");
  const setting = (name) => params.get(table.dataset.prefix + name) ?? "";
  const columns = columnsOf(table).map((column) => ({ ...column, wanted: setting(column.key) }));
  const filters = columns.filter(({ wanted }) => wanted);

  let rows = foundRows(all, columns, setting("q"), originOf(part));
  const under = setting("under");
  if (under) rows = rows.filter((row) => row[table.dataset.under]?.startsWith(under));
  for (const column of columns.filter(({ menu }) => menu)) {
    showMenu(column, filteredRows(rows, filters.filter((other) => other !== column)));
  }
  rows = filteredRows(rows, filters);
  const descending = setting("sort").startsWith("-");
  for (const column of columns) {
    const sorted = column.key === setting("sort").replace(/^-/, "");
    if (sorted) rows = sortedRows(rows, all, column, descending ? -1 : 1);
    column.header.ariaSort = sorted ? (descending ? "descending" : "ascending") : null;
  }
  chosenIn.set(table, rows);

  const search = table.querySelector("input");
  if (search && search.value !== setting("q")) search.value = setting("q");
  const chips = filters.filter(({ menu }) => !menu);
  showChips(table, under ? [...chips, { key: "under", name: "Under", wanted: under }] : chips);
  const shown = showPager(table, rows, parseInt(setting("page")) || 0);
  const seen = columns.filter(({ isShown }) => isShown);
  const lines = shown.map((row) => element("tr", {}, ...seen.map((at) => cellOf(row, at, part))));
  morph(table.querySelector("tbody"), element("tbody", {}, ...lines));
  return rows;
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
function showMenu({ menu, key, name, isWord, wanted }, rows) {
  const counts = new Map();
  for (const value of rows.flatMap((row) => valuesOf(row[key])).map(String)) {
    counts.set(value, (counts.get(value) ?? 0) + 1);
  }
  if (wanted) counts.set(wanted, filteredRows(rows, [{ key, wanted }]).length);
  const values = [...counts.keys()];
  if (!isWord) values.sort(collator.compare);
  const option = (value, text) => element("option", { value }, text);
  const label = (value) => `${isWord ? words(value) : value} (${commas(counts.get(value))})`;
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

// Gives the rows of the page.
function showPager(table, rows, wanted) {
  const control = (name) => table.querySelector(`[name="${name}"]`);
  const size = Number(table.dataset.size);
  const last = Math.max(Math.ceil(rows.length / size) - 1, 0);
  const page = Math.max(Math.min(wanted, last), 0);
  const shown = rows.slice(page * size, (page + 1) * size);
  // A button that was disabled would lose the focus.
  for (const [name, to] of [["back", page - 1], ["on", page + 1]]) {
    Object.assign(control(name), { hidden: !last, ariaDisabled: to < 0 || to > last, value: to });
  }
  control("save").hidden = !rows.length;
  table.querySelector(".count")?.replaceChildren(counted(rows.length, "row"));
  const range = [page * size + 1, page * size + shown.length, rows.length].map(commas);
  const count = rows.length ? `${range[0]} to ${range[1]} of ${range[2]}` : "Nothing matches";
  const output = table.querySelector("output");
  if (output.textContent !== count) output.textContent = count;
  return shown;
}

function saveTable(table) {
  const columns = columnsOf(table).filter(({ isSaved }) => isSaved);
  const csv = csvOf(chosenIn.get(table), columns, originOf(table.closest(".part")));
  const href = URL.createObjectURL(new Blob([csv], { type: "text/csv" }));
  element("a", { href, download: `${table.dataset.name.replaceAll(" ", "-")}.csv` }).click();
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
