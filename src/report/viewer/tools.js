// A server's tools, each with a form that calls it.

/** @typedef {{name: string, schema: Json}} ToolArgument */

/**
 * What a reference such as "#/$defs/Item" points to.
 * @param {Json} reference @param {Json} root @returns {Json}
 */
function resolveReference(reference, root) {
  if (!reference) return undefined;
  const keys = String(reference).split("/").slice(1);
  return keys.reduce((parent, key) => parent?.[key], root);
}

/**
 * The schema of one argument, through a reference or an "or null".
 * @param {Json} schema @param {Json} root @returns {Json}
 */
function plainSchema(schema, root) {
  const referenced = resolveReference(schema?.$ref, root);
  const branches = asList(schema?.anyOf).filter((branch) => branch?.type !== "null");
  const onlyBranch = branches.length === 1 ? branches[0] : undefined;
  const merged = { ...referenced, ...onlyBranch, ...schema };
  const types = [merged.type].flat();
  return { ...merged, type: types.find((type) => type !== "null") };
}

/** @param {Json} schema @returns {Json[] | undefined} */
function choicesOf(schema) {
  if (Array.isArray(schema.enum)) return schema.enum;
  return schema.type === "boolean" ? [true, false] : undefined;
}

/** @param {ToolArgument & {isRequired: boolean}} props */
function ArgumentInput({ name, schema, isRequired }) {
  const placeholder = schema.default === undefined ? "" : pretty(schema.default);
  const attributes = { name, required: isRequired, placeholder };
  const choices = choicesOf(schema);
  if (choices) {
    /** @param {Json} choice */
    const showChoice = (choice) => {
      const value = schema.type === "string" ? choice : JSON.stringify(choice);
      return html`<option value=${value}>${pretty(choice)}</option>`;
    };
    return html`
      <select ...${attributes}>
        <option value="" />
        ${choices.map(showChoice)}
      </select>`;
  }
  if (["string", "number", "integer"].includes(schema.type)) return html`<input ...${attributes} />`;
  return html`<textarea ...${attributes} rows="3" placeholder="JSON" />`;
}

/** @param {ToolArgument & {isRequired: boolean}} props */
function ArgumentField({ name, schema, isRequired }) {
  return html`
    <label>
      <span>
        <b>${name}</b> <span class="faint">${pretty(schema.type ?? "any")}${isRequired && ", required"}</span>
      </span>
      <${ArgumentInput} name=${name} schema=${schema} isRequired=${isRequired} />
      <span class="faint">${schema.description && pretty(schema.description)}</span>
    </label>`;
}

/** @param {Tool} tool @returns {ToolArgument[]} */
function argumentsOf({ inputSchema }) {
  const properties = Object.entries(inputSchema.properties ?? {});
  return properties.map(([name, schema]) => ({ name, schema: plainSchema(schema, inputSchema) }));
}

/**
 * The filled fields as the text of a JSON object. All but strings go in as typed, so a long number keeps its digits.
 * @param {ToolArgument[]} toolArguments @param {FormData} form
 */
function argumentsJson(toolArguments, form) {
  const members = [];
  for (const { name, schema } of toolArguments) {
    const typed = form.get(name);
    if (!typed) continue;
    const value = schema.type === "string" ? JSON.stringify(typed) : typed;
    members.push(`${JSON.stringify(name)}: ${value}`);
  }
  return `{${members.join(", ")}}`;
}

/** @param {{tool: Tool, place: Place}} props */
function ToolForm({ tool, place }) {
  const [outcome, setOutcome] = useState(/** @type {{call?: Call, error?: string, isWaiting?: boolean}} */ ({}));
  const toolArguments = argumentsOf(tool);
  const requiredNames = asList(tool.inputSchema.required);
  const isReadOnly = tool.annotations?.readOnlyHint === true;
  const isDestructive = tool.annotations?.destructiveHint === true;

  /** @param {SubmitEvent} event */
  const callTool = (event) => {
    const form = takeForm(event);
    if (isDestructive && !confirm("This tool is marked destructive. Call it?")) return;
    const request = {
      server: place.server,
      identity: place.identity,
      tool: tool.name,
      arguments: argumentsJson(toolArguments, form),
    };
    setOutcome({ isWaiting: true });
    api("tools", request).then(
      (call) => setOutcome({ call }),
      (error) => setOutcome({ error: error.message }),
    );
  };
  /** @param {ToolArgument} argument */
  const showField = ({ name, schema }) =>
    html`<${ArgumentField} name=${name} schema=${schema} isRequired=${requiredNames.includes(name)} />`;
  const readOnlyPill = isReadOnly && html`<${Pill} word="read-only" />`;
  const destructivePill = isDestructive && html`<span class="pill bad">destructive</span>`;
  return html`
    <article>
      <h2>${tool.name} ${readOnlyPill} ${destructivePill}</h2>
      <p class="prose">${tool.description && pretty(tool.description)}</p>
      <form class="card" onSubmit=${callTool}>
        ${toolArguments.map(showField)}
        <div><button class="primary" disabled=${outcome.isWaiting}>Call</button></div>
      </form>
      ${outcome.error && html`<${Waiting} error=${outcome.error} />`}
      ${outcome.call && html`<${ToolCall} call=${outcome.call} open />`}
      <${Fold} summary="Definition">${() => html`<pre>${pretty(tool)}</pre>`}<//>
    </article>`;
}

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

/** @param {{place: Place}} props */
function ServerView({ place }) {
  const { server, identity } = place;
  /** @returns {Promise<Listing>} */
  const load = () => api("tools", { server, identity });
  const { value: listing, error } = useLoaded(load, [server, identity]);
  if (!listing) return html`<main class="page"><${Waiting} error=${error} /></main>`;

  const openTool = listing.tools.find((tool) => tool.name === place.tool);
  /** @param {Tool} tool */
  const showLink = (tool) => html`
    <a href=${href({ ...place, tool: tool.name })} aria-current=${tool === openTool}>
      <span class="grow">${tool.name}</span>
    </a>`;
  const content = openTool
    ? html`
        <a class="back" href=${href({ ...place, tool: "" })}>← All tools</a>
        <${ToolForm} key=${openTool.name} tool=${openTool} place=${place} />`
    : html`
        <article>
          <p class="prose">${listing.instructions}</p>
          <p class="faint">Pick a tool. Calls go to the real server.</p>
        </article>`;
  return html`
    <${ServerHeader} listing=${listing} place=${place} />
    <div class="panes ${openTool ? "open" : ""}">
      <nav class="cases" aria-label="Tools">${listing.tools.map(showLink)}</nav>
      <main>${content}</main>
    </div>`;
}

function ServerList() {
  const { value: project, error } = useLoaded(loadProject, []);
  if (!project) return html`<${Waiting} error=${error} />`;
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
