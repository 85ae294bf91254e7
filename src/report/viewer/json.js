// JSON that is shown as it was written. `JSON.parse` alone would turn 19.90 into 19.9, round a long id, and move keys
// that are numbers to the front.

const JSON_SPACE = " \t\r\n";
const JSON_MARKS = "{}[],:";
/** Indenting a deeper value would take more room than the value. */
const MAX_INDENT = 40;

/** The text that each object and array from `parseJson` was read from. */
const JSON_SOURCES = /** @type {WeakMap<object, string>} */ (new WeakMap());

/**
 * Where the token that starts here ends, in a text that is JSON.
 * @param {string} text @param {number} start
 */
function endOfToken(text, start) {
  let end = start + 1;
  if (JSON_MARKS.includes(text[start])) return end;
  if (text[start] === '"') {
    while (text[end] !== '"') end += text[end] === "\\" ? 2 : 1;
    return end + 1;
  }
  while (end < text.length && !JSON_MARKS.includes(text[end]) && !JSON_SPACE.includes(text[end])) end++;
  return end;
}

/** @param {string} text @returns {Generator<{token: string, start: number}>} */
function* jsonTokens(text) {
  for (let start = 0; start < text.length; ) {
    const end = JSON_SPACE.includes(text[start]) ? start + 1 : endOfToken(text, start);
    if (!JSON_SPACE.includes(text[start])) yield { token: text.slice(start, end), start };
    start = end;
  }
}

/**
 * Like `JSON.parse`, but `jsonText` and `pretty` give any object or array in the value as it stands in the text.
 * @param {string} text @returns {Json}
 */
function parseJson(text) {
  const whole = JSON.parse(text);
  /** @type {{value: Json, start: number, key: string | number}[]} */
  const parents = [{ value: [whole], start: 0, key: 0 }];
  let previous = "";
  for (const { token, start } of jsonTokens(text)) {
    const parent = parents[parents.length - 1];
    if (token === "{" || token === "[") {
      parents.push({ value: parent.value?.[parent.key], start, key: token === "[" ? 0 : "" });
    } else if (token === "}" || token === "]") {
      // Of a key that comes twice only the last value is there, and its text is the last to be noted.
      if (isComposite(parent.value)) JSON_SOURCES.set(parent.value, text.slice(parent.start, start + 1));
      parents.pop();
    } else if (token === ":") {
      parent.key = JSON.parse(previous);
    } else if (token === "," && typeof parent.key === "number") {
      parent.key++;
    }
    previous = token;
  }
  return whole;
}

/** @param {Json} value */
function isComposite(value) {
  return typeof value === "object" && value !== null;
}

/** @param {Json} value @returns {string} */
function jsonText(value) {
  return JSON_SOURCES.get(value) ?? JSON.stringify(value) ?? "";
}

/**
 * Indents a text that is JSON, and changes nothing but the space between its tokens.
 * @param {string} text
 */
function laidOut(text) {
  let laid = "";
  let depth = 0;
  let previous = "";
  for (const { token } of jsonTokens(text)) {
    const isFirst = previous === "{" || previous === "[";
    const isClosing = token === "}" || token === "]";
    if (isClosing) depth--;
    if (isFirst !== isClosing || previous === ",") laid += `\n${"  ".repeat(Math.min(depth, MAX_INDENT))}`;
    laid += token === ":" ? ": " : token;
    if (token === "{" || token === "[") depth++;
    previous = token;
  }
  return laid;
}

/** @param {string} text */
function holdsJson(text) {
  try {
    return /^\s*[[{]/.test(text) && isComposite(JSON.parse(text));
  } catch {
    return false;
  }
}

/**
 * A value as indented JSON. A text comes without quotes, and is laid out too if it holds JSON.
 * @param {Json} value @returns {string}
 */
function pretty(value) {
  if (typeof value !== "string") return laidOut(jsonText(value));
  return holdsJson(value) ? laidOut(value) : value;
}

/** @param {Json} value @returns {Json[]} */
function asList(value) {
  return Array.isArray(value) ? value : [];
}
