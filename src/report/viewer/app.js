// The page: a report that holds its run, or the views of `mcp-t ui`.

/** @param {{place: Place}} props */
function ViewLinks({ place }) {
  const view = place.view ?? "";
  return html`
    <a href="#" aria-current=${["", "compare", "history"].includes(view)}>Runs</a>
    <a href=${href({ view: "start" })} aria-current=${view === "start"}>Start a run</a>
    <a href=${href({ view: "tools" })} aria-current=${view === "tools"}>Servers</a>`;
}

/**
 * The component that `mcp-t ui` shows at a place.
 * @param {Place} place
 */
function servedViewAt(place) {
  switch (place.view) {
    case "start":
      return StartView;
    case "compare":
      return CompareView;
    case "history":
      return CaseHistoryView;
    case "tools":
      return place.server ? ServerView : ServerList;
    default:
      return place.run ? ServedRun : HistoryView;
  }
}

/** @param {{embedded?: Source}} props */
function App({ embedded }) {
  const place = usePlace();
  const [crash, retry] = useErrorBoundary();
  useEffect(() => {
    if (crash) retry();
  }, [place]);

  const showContent = () => {
    if (crash) {
      const error = `This cannot be shown (${crash.message}). The run's JSON file has all of it.`;
      return html`<${Waiting} error=${error} />`;
    }
    if (embedded) return html`<${RunView} source=${embedded} place=${place} />`;
    return html`<${servedViewAt(place)} place=${place} />`;
  };
  return html`
    <nav class="top">
      <a class="brand" href="#">mcp-t</a>
      ${!embedded && html`<${ViewLinks} place=${place} />`}
      <span class="grow" />
      <${ThemeSwitch} />
    </nav>
    ${showContent()}`;
}

const appElement = /** @type {HTMLElement} */ (document.getElementById("app"));
preact.render(html`<${App} embedded=${embeddedRun()} />`, appElement);
