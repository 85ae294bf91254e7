// The run that a report holds.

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
 * The run inside a report. The page is drawn from its rows, while the browser still reads the details after them.
 * @returns {Source | undefined}
 */
function embeddedRun() {
  const lines = document.getElementById("rows")?.textContent?.trimEnd().split("\n");
  const [head, ...rows] = lines?.map((line) => JSON.parse(line)) ?? [];
  if (!head) return undefined;

  /** @type {NodeListOf<Element> | undefined} */
  let details;
  const loaded = new Promise((resolve) => addEventListener("DOMContentLoaded", resolve)).then(() => {
    details = document.querySelectorAll("script.detail");
  });
  /** @param {number} index */
  const detailLine = (index) => {
    const line = details?.[index]?.textContent;
    if (!line?.endsWith("\n")) throw new Error("the report's file is cut short");
    return withAngleBrackets(line);
  };

  /** @type {string[]} */
  const searchTexts = [];
  return {
    head,
    rows,
    text(row, index) {
      if (!details) return undefined;
      searchTexts[index] ??= (row.name + withoutKeys(detailLine(index))).toLowerCase();
      return searchTexts[index];
    },
    async detail(row) {
      await loaded;
      return parseJson(detailLine(rows.indexOf(row)));
    },
  };
}
