// The run that a report holds.

/** @param {string} id */
function linesOfElement(id) {
  return document.getElementById(id)?.textContent?.trimEnd().split("\n");
}

/**
 * A line of JSON as it was before it went into the page, where each `<` had to be escaped.
 * @param {string} line
 */
function withAngleBrackets(line) {
  return line.replace(/\\\\|\\u003c/g, (found) => (found === "\\\\" ? found : "<"));
}

/**
 * A line of JSON without its keys, which a search would find in every case.
 * @param {string} line
 */
function withoutKeys(line) {
  return line.replace(/(?<=[{,])"\w+":/g, "");
}

/**
 * The run inside a report. Its details are read only when needed, which keeps a large run quick.
 * @returns {Source | undefined}
 */
function embeddedRun() {
  const [head, ...rows] = linesOfElement("rows")?.map((line) => JSON.parse(line)) ?? [];
  if (!head) return undefined;

  /** @type {string[] | undefined} */
  let detailLines;
  /** @param {number} index */
  const detailLine = (index) => {
    detailLines ??= linesOfElement("details");
    return withAngleBrackets(detailLines?.[index] ?? "");
  };

  /** @type {string[]} */
  const searchTexts = [];
  return {
    head,
    rows,
    text(row, index) {
      searchTexts[index] ??= (row.name + withoutKeys(detailLine(index))).toLowerCase();
      return searchTexts[index];
    },
    detail: async (row) => parseJson(detailLine(rows.indexOf(row))),
  };
}
