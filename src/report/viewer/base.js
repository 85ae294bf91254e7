// What all views share: text that stays text, and the address bar.
//
// An `html` template drops whitespace that holds a line break. So a space between two inline parts has to stand within
// a line, or be written `${" "}`.

const { useState, useEffect, useLayoutEffect, useMemo, useRef, useContext, useErrorBoundary } = preactHooks;

/**
 * Makes control characters, and those that reorder text, visible.
 * @param {string} text
 */
function printable(text) {
  const invisible = /[^\P{Cc}\n\t\r]|[\u202a-\u202e\u2066-\u2069]/gu;
  return text.replace(invisible, (character) => `\\u{${character.charCodeAt(0).toString(16)}}`);
}

/** @param {unknown} child @returns {View} */
function cleaned(child) {
  if (typeof child === "string") return printable(child);
  if (Array.isArray(child)) return child.map(cleaned);
  return /** @type {View} */ (child);
}

// Preact makes text nodes of strings, so nothing from a run is ever parsed as markup.
const markup = htm.bind((type, props, ...children) => preact.h(type, props, ...children.map(cleaned)));

/** @param {TemplateStringsArray} parts @param {unknown[]} values */
function html(parts, ...values) {
  return cleaned(markup(parts, ...values));
}

/**
 * One of mcp-t's own sentences, in which names stand between backticks.
 * @param {string} text @returns {View}
 */
function withCodeSpans(text) {
  const parts = text.split(/`([^`\n]+)`/);
  return parts.map((part, index) => (index % 2 ? html`<code class="name">${part}</code>` : printable(part)));
}

/**
 * What is shown, as the address says after its `#`.
 * @returns {Place}
 */
function currentPlace() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/** @param {Place} place */
function href(place) {
  const filled = /** @type {string[][]} */ (Object.entries(place).filter(([, value]) => value));
  return `#${new URLSearchParams(filled)}`;
}

/**
 * Changes the address without a step in the history.
 * @param {Place} change
 */
function amendPlace(change) {
  history.replaceState(null, "", href({ ...currentPlace(), ...change }));
  dispatchEvent(new Event("hashchange"));
}

/**
 * A handler that keeps a field's value in the address.
 * @param {string} key @returns {(event: Event) => void}
 */
function keepInPlace(key) {
  return (event) => {
    const field = /** @type {HTMLInputElement | HTMLSelectElement} */ (event.target);
    amendPlace({ [key]: field.value });
  };
}

function usePlace() {
  const [place, setPlace] = useState(currentPlace);
  useLayoutEffect(() => {
    const follow = () => setPlace(currentPlace());
    addEventListener("hashchange", follow);
    return () => removeEventListener("hashchange", follow);
  }, []);
  return place;
}
