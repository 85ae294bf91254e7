// Light or dark.

function ThemeSwitch() {
  const { style } = document.documentElement;
  const isDark = () => {
    if (style.colorScheme) return style.colorScheme === "dark";
    return matchMedia("(prefers-color-scheme: dark)").matches;
  };
  const toggle = () => {
    style.colorScheme = isDark() ? "light" : "dark";
  };
  return html`<button aria-label="Switch between light and dark" onClick=${toggle}>◐</button>`;
}
