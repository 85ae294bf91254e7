// The project's servers, and the tools of one.

/** @param {{listing: Listing, place: Place}} props */
function ServerHeader({ listing, place }) {
  return html`
    <header class="run">
      <div class="grow">
        <h1>${place.server}</h1>
        <p class="faint">${joinFacts(Object.values(listing.info))}</p>
      </div>
      ${listing.identities.length > 1 && html`
        <select aria-label="Identity" value=${place.identity ?? ""} onChange=${keepInPlace("identity")}>
          <option value="">no identity</option>
          <${Options} values=${listing.identities} />
        </select>`}
    </header>`;
}

/** @param {{tool: Tool, isOpen: boolean, isDenied: boolean, place: Place}} props */
function ToolLink({ tool, isOpen, isDenied, place }) {
  const [outcome] = useOutcome(place, tool);
  return html`
    <a href=${href({ ...place, tool: tool.name })} aria-current=${isOpen}>
      <span class="grow">${tool.name}</span>
      ${outcome.pending && html`<${Pill} word="running" />`}
      ${isDenied && html`<${Pill} word="denied" />`}
    </a>`;
}

/** @param {{place: Place}} props */
function ServerView({ place }) {
  const { server, identity } = place;
  /** @returns {Promise<Listing>} */
  const load = () => api("tools", { server, identity });
  const { value: listing, error, reload } = useLoaded(load, [server, identity]);
  if (!listing) return html`<main class="page"><${Waiting} error=${error} /></main>`;

  const openTool = listing.tools.find((tool) => tool.name === place.tool);
  /** @param {Tool} tool */
  const isDenied = (tool) => listing.denied.includes(tool.name);
  /** @param {Tool} tool */
  const showLink = (tool) =>
    html`<${ToolLink} tool=${tool} isOpen=${tool === openTool} isDenied=${isDenied(tool)} place=${place} />`;
  // A call may change the tools, and is also when an edit of the server's file comes to light.
  const content = openTool
    ? html`
        <a class="back" href=${href({ ...place, tool: "" })}>← All tools</a>
        <${ToolForm} key=${openTool.name} tool=${openTool} isDenied=${isDenied(openTool)} place=${place} afterCall=${reload} />`
    : html`
        <article>
          <p class="prose">${listing.instructions}</p>
          <p class="faint">Pick a tool. Calls go to the real server, which starts anew when its file changes.</p>
        </article>`;
  return html`
    <${ServerHeader} listing=${listing} place=${place} />
    ${error && html`<p class="banner" role="status">${withCodeSpans(`The tools could not be listed again: ${error}`)}</p>`}
    <div class="panes ${openTool ? "open" : ""}">
      <nav class="cases" aria-label="Tools">${listing.tools.map(showLink)}</nav>
      <${MainPane} key=${openTool?.name ?? ""}>${content}<//>
    </div>`;
}

function ServerList() {
  const { value: project, error } = useLoaded(loadProject, []);
  if (!project) return html`<main class="page"><${Waiting} error=${error} /></main>`;
  /** @param {string} server */
  const showServer = (server) => html`
    <div class="stored">
      <a href=${href({ view: "tools", server })}><b>${server}</b></a>
    </div>`;
  return html`
    <main class="page">
      <h1>Servers</h1>
      <p class="faint">Opening one starts it. These are the files in <code>servers/</code>.</p>
      <div class="card">${project.servers.map(showServer)}</div>
    </main>`;
}
