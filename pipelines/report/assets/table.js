// A table's search, filters, order and page are in the address, so Back and bookmarks work.

const originOf = (part) => part.querySelector("[data-origin]")?.dataset.origin;
const chosenIn = new WeakMap(); // Each table's rows, as searched, filtered and sorted.
const isServed = (view) => Boolean(view.querySelector("[data-served]"));

// A table of groups searches, filters and saves the rows of the table that it groups.
function rowsTableOf(table) {
  const name = table.dataset.groups;
  return name ? table.closest(".part").querySelector(`.table[data-name="${name}"]`) : table;
}

function columnsOf(table) {
  return [...table.querySelectorAll("th")].map((header) => {
    const [{ key, use, leadsTo, also }, cell] = [header.dataset, header.className];
    return {
      ...{ header, key, cell, leadsTo, also },
      name: header.textContent,
      isWord: cell === "word" || cell === "state",
      isShown: use === "shown",
      isSearched: cell !== "week" && (use === "shown" || use === "searched"),
      isSaved: cell !== "week" && use !== "filtered",
    };
  });
}

// The part of an address that says which rows match, without their order or page.
const choiceOf = (params) => [...params].filter(([name]) => name !== "sort" && name !== "page");

function choose(table, source, columns, wish) {
  if (source.table) return servedRows(table.closest(".part"), source, wish);
  return source.by ? chosenGroups(source, columns, wish) : chosenRows(source, columns, wish);
}

// `source` is the rows, what to group, or what to ask `serve` for.
// `leftOut` is how many more rows there are, if that is known.
async function showTable(table, source, params, leftOut) {
  const [part, rowsTable] = [table.closest(".part"), rowsTableOf(table)];
  leftOut ??= Number(rowsTable.dataset.leftOut);
  const setting = (name) => params.get(table.dataset.prefix + name) ?? "";
  const columns = columnsOf(table);
  const rowColumns = columnsOf(rowsTable).map((column) => ({
    ...column,
    wanted: setting(column.key),
    menu: table.querySelector(`select[name="${column.key}"]`),
  }));
  const wish = {
    ...termsOf(setting("q"), originOf(part)),
    text: setting("q"),
    ignoresAccents: !originOf(part), // A site's tables are searched as `serve` searches them.
    under: setting("under"),
    underKey: rowsTable.dataset.under,
    filters: rowColumns.filter(({ wanted }) => wanted),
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

  const chosen = await choose(table, source, rowColumns, wish);
  chosenIn.set(table, { ...chosen, leftOut });
  for (const column of rowColumns.filter(({ menu }) => menu)) {
    const others = filters.filter((other) => other.menu && other !== column);
    showMenu(column, filteredRows(chosen.tallied, others), leftOut ? " here" : "");
  }
  showPager(table, chosen, chosen.isWhole ? Number(table.dataset.leftOut) : leftOut);
  const seen = columns.filter(({ isShown }) => isShown);
  // A group's numbers count only the rows that match, so its links keep the search and filters.
  const kept = source.by ? choiceOf(params) : [];
  const line = (row) => {
    const cells = seen.map((column) => cellOf(row, column, part, kept));
    // With an id, an entry that is being read stays open while newer ones arrive above it.
    return element("tr", row.number ? { id: `entry-${row.number}` } : {}, ...cells);
  };
  morph(table.querySelector("tbody"), element("tbody", {}, ...chosen.shown.map(line)));
  return chosen.total;
}

function cellOf(row, { key, cell, name, leadsTo }, part, kept) {
  let content = row[key] == null ? null : CELLS[cell](row[key], part, row);
  if (leadsTo && row[key]) {
    const route = leadsTo.replace(/{(\w+)}/g, (_, other) => encodeURIComponent(row[other]));
    const [view, query] = route.split("?");
    const params = new URLSearchParams([...new Map([...kept, ...new URLSearchParams(query)])]);
    content = element("a", { href: `#${part.id}/${view}?${params}` }, content);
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
    element("button", { name: key, title: "Remove this filter" }, `${name} ${wanted} ×`),
  );
  morph(table.querySelector(".chips"), element("span", {}, ...chips));
}

function showPager(table, { total, page, shown, members }, leftOut) {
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
  const rows = members
    ? `${counted(members, "problem")} ${GROUPINGS[table.dataset.name].inWords(total)}`
    : counted(total, "row");
  table.querySelector(".count")?.replaceChildren(rows + scope);
  const range = [page * size + 1, page * size + shown.length, total].map(commas);
  const count = total ? `${range[0]} to ${range[1]} of ${range[2]}` : "Nothing matches";
  const output = table.querySelector("output");
  if (output.textContent !== count + scope + rest) output.textContent = count + scope + rest;
}

async function saveTable(table) {
  const columns = columnsOf(rowsTableOf(table)).filter(({ isSaved }) => isSaved);
  const [{ batches, leftOut }, origin] = [chosenIn.get(table), originOf(table.closest(".part"))];
  // Without the byte order mark, Excel reads the file in the system's legacy encoding.
  const pieces = [`\ufeff${columns.map(({ key }) => key).join(",")}\r\n`];
  for await (const rows of batches()) pieces.push(new Blob([csvLines(rows, columns, origin)]));
  const href = URL.createObjectURL(new Blob(pieces, { type: "text/csv;charset=utf-8" }));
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
