// A server's tools, each with a form that calls it.

/** The schema of one argument, through a reference or an "or null". @param {Json} schema @param {Json} root @returns {Json} */
function plainSchema(schema, root) {
  const target = String(schema?.$ref).split("/").slice(1).reduce((within, key) => within?.[key], schema?.$ref && root);
  const branches = (Array.isArray(schema?.anyOf) ? schema.anyOf : []).filter((/** @type {Json} */ branch) => branch?.type !== "null");
  const plain = { ...target, ...(branches.length === 1 && branches[0]), ...schema };
  return { ...plain, type: [plain.type].flat().find((type) => type !== "null") };
}

/** @param {{name: string, schema: Json, isRequired: boolean}} props */
function Argument({ name, schema, isRequired }) {
  const choices = Array.isArray(schema.enum) ? schema.enum : schema.type === "boolean" ? [true, false] : null;
  const common = { name, required: isRequired, placeholder: schema.default === undefined ? "" : pretty(schema.default) };
  const field = choices
    ? html`<select ...${common}><option value="" />${choices.map((/** @type {Json} */ choice) => html`<option value=${schema.type === "string" ? choice : JSON.stringify(choice)}>${pretty(choice)}</option>`)}</select>`
    : ["string", "number", "integer"].includes(schema.type) ? html`<input ...${common} />` : html`<textarea ...${common} rows="3" placeholder="JSON" />`;
  return html`<label><span><b>${name}</b> <span class="faint">${pretty(schema.type ?? "any")}${isRequired && ", required"}</span></span>${field}<span class="faint">${schema.description && pretty(schema.description)}</span></label>`;
}

/** @param {{tool: Tool, place: Place}} props */
function ToolForm({ tool, place }) {
  const [outcome, setOutcome] = useState(/** @type {{call?: Call, error?: string, isWaiting?: boolean}} */ ({}));
  const fields = Object.entries(tool.inputSchema.properties ?? {}).map(([name, schema]) => ({ name, schema: plainSchema(schema, tool.inputSchema) }));
  const call = (/** @type {SubmitEvent} */ event) => {
    const form = submitted(event);
    if (tool.annotations?.destructiveHint === true && !confirm("This tool is marked destructive. Call it?")) return;
    const given = fields.filter(({ name }) => form.get(name)).map(({ name, schema }) => `${JSON.stringify(name)}: ${schema.type === "string" ? JSON.stringify(form.get(name)) : form.get(name)}`);
    setOutcome({ isWaiting: true });
    api("tools", { server: place.server, identity: place.identity, tool: tool.name, arguments: `{${given.join(", ")}}` }).then((made) => setOutcome({ call: made }), (error) => setOutcome({ error: error.message }));
  };
  const required = Array.isArray(tool.inputSchema.required) ? tool.inputSchema.required : [];
  return html`<article><h2>${tool.name} ${tool.annotations?.readOnlyHint === true && html`<${Pill} word="read-only" />`} ${tool.annotations?.destructiveHint === true && html`<span class="pill bad">destructive</span>`}</h2>
    <p class="prose">${tool.description && pretty(tool.description)}</p>
    <form class="card" onSubmit=${call}>${fields.map((field) => html`<${Argument} ...${field} isRequired=${required.includes(field.name)} />`)}<div><button class="primary" disabled=${outcome.isWaiting}>Call</button></div></form>
    ${outcome.error && html`<${Waiting} error=${outcome.error} />`}${outcome.call && html`<${ToolCall} call=${outcome.call} open />`}
    <${Fold} summary="Definition">${() => html`<pre>${pretty(tool)}</pre>`}<//></article>`;
}

/** @param {{place: Place}} props */
function ServerView({ place }) {
  const { value: listing, error } = useLoaded(() => /** @type {Promise<Listing>} */ (api("tools", { server: place.server, identity: place.identity })), [place.server, place.identity]);
  if (!listing) return html`<main class="page"><${Waiting} error=${error} /></main>`;
  const open = listing.tools.find((tool) => tool.name === place.tool);
  return html`<header class="run"><div class="grow"><h1>${place.server}</h1><p class="faint">${Object.values(listing.info).filter(Boolean).join(" · ")}</p></div>
      ${listing.identities.length > 1 && html`<select aria-label="Identity" value=${place.identity ?? ""} onChange=${(/** @type {Json} */ event) => amend({ identity: event.target.value })}><option value="">no identity</option>${listing.identities.map((name) => html`<option value=${name}>${name}</option>`)}</select>`}</header>
    <div class="panes ${open ? "open" : ""}"><nav class="cases" aria-label="Tools">${listing.tools.map((tool) => html`<a href=${href({ ...place, tool: tool.name })} aria-current=${tool === open}><span class="grow">${tool.name}</span></a>`)}</nav>
      <main>${open ? html`<a class="back" href=${href({ ...place, tool: "" })}>← All tools</a><${ToolForm} key=${open.name} tool=${open} place=${place} />` : html`<article><p class="prose">${listing.instructions}</p><p class="faint">Pick a tool. Calls go to the real server.</p></article>`}</main></div>`;
}

function ServerList() {
  const { value: project, error } = useLoaded(() => /** @type {Promise<Project>} */ (api("project")), []);
  if (!project) return html`<${Waiting} error=${error} />`;
  return html`<main class="page"><h1>Servers</h1><p class="faint">Opening one starts it. These are the files in <code>servers/</code>.</p>
    <div class="card">${project.servers.map((server) => html`<div class="stored"><a href=${href({ view: "tools", server })}><b>${server}</b></a></div>`)}</div></main>`;
}
