// Light or dark: as the reader last chose, or else as the system has it.

const THEME_KEY = "mcp-t theme";

/**
 * A browser may deny a page its storage. The choice then lasts until the page is closed.
 * @template T @param {(storage: Storage) => T} use
 */
function withStorage(use) {
  try {
    return use(localStorage);
  } catch {
    return undefined;
  }
}

function toggleTheme() {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
  withStorage((storage) => storage.setItem(THEME_KEY, style.colorScheme));
}

function ThemeSwitch() {
  return html`<button aria-label="Switch between light and dark" onClick=${toggleTheme}>◐</button>`;
}

document.documentElement.style.colorScheme = withStorage((storage) => storage.getItem(THEME_KEY)) ?? "";
