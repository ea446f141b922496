// Choosing, ordering and saving a table's rows. Nothing here touches the page.

const valuesOf = (cell) => [cell].flat().map((value) => value ?? "none");

// A filter is a value, "none" for an empty cell, or such as "12+" for a number.
function passes(cell, wanted) {
  if (typeof cell === "number" && wanted.endsWith("+")) return cell >= parseInt(wanted);
  return Array.isArray(cell) ? cell.includes(wanted) : String(cell ?? "none") === wanted;
}

function filteredRows(rows, filters) {
  for (const { key, wanted } of filters) rows = rows.filter((row) => passes(row[key], wanted));
  return rows;
}

// A user may paste a URL in any spelling, so it is spelled as `SitePages.name` spells it.
function asNamed(typed, origin) {
  const bare = (url) => url.replace(/^(https?:\/\/)?(www\.)?/i, "");
  const text = typed.replace(/^https?:\/\/(?=.)/i, "");
  if (!origin) return text;
  const [, host, rest] = bare(text).match(/^([^/?#]*)\/?(.*)/s);
  const path = host.toLowerCase() === bare(origin) ? `/${rest}` : text;
  try {
    return path.replace(/(%[89a-f][0-9a-f])+/gi, (escaped) => decodeURIComponent(escaped));
  } catch {
    return path; // It is not UTF-8, or is still being typed.
  }
}

function foundRows(rows, columns, query, origin) {
  const terms = query.match(/\S+/g)?.map((term) => asNamed(term, origin).toLowerCase());
  if (!terms) return rows;
  const searched = columns.filter(({ isSearched }) => isSearched);
  const texts = rows.map((row) =>
    searched
      .flatMap(({ key, isWord }) => (isWord ? [row[key], words(row[key] ?? "")] : row[key]))
      .join(" ")
      .toLowerCase(),
  );
  const matching = (terms) => rows.filter((_, n) => terms.every((term) => texts[n].includes(term)));
  const cut = terms.map((term) => term.replace(/(?<=\/.*)(#|[?&]utm_).*/, ""));
  const found = matching(terms);
  // The very URL comes before those that only contain it.
  const isOther = (row) => row.url?.toLowerCase() !== cut[0];
  return (found.length ? found : matching(cut)).sort((a, b) => isOther(a) - isOther(b));
}

const collator = new Intl.Collator("en", { numeric: true });

// States sort as they first appear in the whole table, which puts the worst first.
function sortedRows(rows, all, { key, cell }, sign) {
  const listed = cell === "state" && [...new Set(all.map((row) => row[key]))];
  const compare = (a, b) => {
    if (listed) return listed.indexOf(a) - listed.indexOf(b);
    return typeof a === "number" ? a - b : collator.compare(a, b);
  };
  const empty = (row) => row[key] == null || row[key] === "";
  const filled = rows.filter((row) => !empty(row));
  return filled.sort((a, b) => sign * compare(a[key], b[key])).concat(rows.filter(empty));
}

// The reverse of `SitePages.name`.
function wholeUrl(name, origin) {
  const url = name.startsWith("/") ? origin + name : name;
  return url.replace(/(?<!#(?!\/).*)[^\0-\x7f]+/gu, (letters) => encodeURI(letters.toWellFormed()));
}

// As `export` writes it: whole URLs, and no text that a spreadsheet would run as a formula.
function csvOf(rows, columns, origin) {
  const field = (value, cell) => {
    if (value == null || typeof value === "number") return value;
    const text = cell === "page" ? wholeUrl(value, origin) : [value].flat().join("|");
    return `"${text.replace(/^(?='*[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;
  };
  const lines = rows.map((row) => columns.map(({ key, cell }) => field(row[key], cell)));
  return [columns.map(({ key }) => key), ...lines].map((line) => `${line.join(",")}\r\n`).join("");
}
