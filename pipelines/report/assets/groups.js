// Problems grouped by the page to edit or by cause. queries.py does the same for `serve`.

const distinct = (rows, key) => [...new Set(rows.map((row) => row[key]))];
const ofSeverity = (rows, severity) => rows.filter((row) => row.severity === severity).length;

// A filter on one of the `uniform` keys keeps or drops a group as a whole.
const GROUPINGS = {
  edit: {
    key: "page_to_edit",
    uniform: [],
    summary: (rows) => ({
      page_to_edit: rows[0].page_to_edit,
      errors: ofSeverity(rows, "error"),
      warnings: ofSeverity(rows, "warning"),
      notes: ofSeverity(rows, "note"),
      kind: distinct(rows, "kind"),
    }),
    compare: (a, b) => b.errors - a.errors || b.warnings - a.warnings || b.notes - a.notes,
    inWords: (groups) => `on ${counted(groups, "page")}`,
  },
  causes: {
    key: "cause_rank",
    uniform: ["severity", "kind"],
    summary: (rows) => ({
      ...rows[0],
      pages: distinct(rows, "page_to_edit").length,
      places: rows.length,
    }),
    compare: (a, b) => a.cause_rank - b.cause_rank,
    inWords: (groups) => `from ${counted(groups, "cause")}`,
  },
};

// The search and the filters choose problems, and only then are those grouped.
// A file that lacks some problems has `whole` groups too, which count those of the whole map.
function chosenGroups({ problems, by, whole }, columns, wish) {
  const { key, uniform, summary, compare } = GROUPINGS[by];
  const { rows, tallied } = matchingRows(problems, columns, wish);
  const matching = new Set(rows);
  const inOrder = problems.filter((row) => matching.has(row));
  const grouped = [...Map.groupBy(inOrder, (row) => row[key]).values()];
  const groups = grouped.map((members) => ({ ...summary(members), members })).sort(compare);
  const batches = () => [sortedRows(groups, groups, wish).flatMap(({ members }) => members)];

  const splitsGroups =
    wish.terms.length || wish.under || wish.filters.some(({ key }) => !uniform.includes(key));
  if (whole.length && !splitsGroups) {
    const sorted = sortedRows(filteredRows(whole, wish.filters), whole, wish);
    return { ...pageOf(sorted, wish), tallied, batches, isWhole: true };
  }
  const sorted = sortedRows(groups, groups, wish);
  return { ...pageOf(sorted, wish), tallied, batches, members: rows.length };
}
