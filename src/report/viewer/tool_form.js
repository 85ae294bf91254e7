// The form that calls one tool, and what comes of the call.

/** A browser opens six connections to one host, and the page needs some to go on working. */
const MAX_PENDING_CALLS = 4;
const PENDING_CALLS = /** @type {Set<AbortController>} */ (new Set());

/**
 * The latest call of a tool, which goes on while the page shows something else.
 * @param {Place} place @param {Tool} tool
 */
function useOutcome(place, tool) {
  return useKept(["outcome", place.server, place.identity, tool.name], /** @type {CallOutcome} */ ({}));
}

/** @param {object} request @param {(outcome: CallOutcome) => void} setOutcome */
async function callTool(request, setOutcome) {
  if (PENDING_CALLS.size >= MAX_PENDING_CALLS) {
    setOutcome({ error: `Nothing was sent: ${MAX_PENDING_CALLS} calls are under way. Wait for one, or cancel it.` });
    return;
  }
  const controller = new AbortController();
  PENDING_CALLS.add(controller);
  setOutcome({ pending: { controller, started: Date.now() } });
  try {
    setOutcome({ call: await api("tools", request, controller.signal) });
  } catch (error) {
    setOutcome(controller.signal.aborted ? { wasCancelled: true } : { error: /** @type {Error} */ (error).message });
  }
  PENDING_CALLS.delete(controller);
}

/** @param {{pending: NonNullable<CallOutcome["pending"]>}} props */
function PendingCall({ pending }) {
  const [now, setNow] = useState(Date.now());
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  const seconds = Math.floor((now - pending.started) / 1000);
  return html`
    <button type="button" onClick=${() => pending.controller.abort()}>Cancel</button>
    <span class="faint">Waiting for the server${seconds > 0 && `, ${seconds} s`}</span>`;
}

/** @param {{tool: Tool, isDenied: boolean}} props */
function ToolHeading({ tool, isDenied }) {
  const readOnlyPill = tool.annotations?.readOnlyHint === true && html`<${Pill} word="read-only" />`;
  const destructivePill = tool.annotations?.destructiveHint === true && html`<span class="pill bad">destructive</span>`;
  const deniedPill = isDenied && html`<${Pill} word="denied" />`;
  return html`
    <h2>${tool.name} ${readOnlyPill} ${destructivePill} ${deniedPill}</h2>
    <p class="prose">${tool.description && pretty(tool.description)}</p>`;
}

/** @param {{tool: Tool, isDenied: boolean, place: Place, afterCall: () => void}} props */
function ToolForm({ tool, isDenied, place, afterCall }) {
  const [draft, setDraft] = useKept(["draft", place.server, tool.name], /** @type {Draft} */ ({}));
  const [outcome, setOutcome] = useOutcome(place, tool);
  // Mistakes are shown only after a try, so that a field is not scolded while it is being filled.
  const [wasRefused, setRefused] = useState(false);
  const answer = useRef(/** @type {HTMLElement | null} */ (null));
  const root = tool.inputSchema;
  /** @type {Slot} */
  const slot = { root, path: [], schema: {}, shapes: argumentShapes(root), isRequired: true };
  /** @type {Map<string, string>} */
  const mistakes = new Map();
  const json = jsonOfDraft(slot, draft, mistakes);

  /** @param {Event} event */
  const submit = async (event) => {
    event.preventDefault();
    if (outcome.pending) return;
    setRefused(mistakes.size > 0);
    if (mistakes.size > 0) return setOutcome({});
    if (tool.annotations?.destructiveHint === true && !confirm("This tool is marked destructive. Call it?")) return;
    await callTool({ server: place.server, identity: place.identity, tool: tool.name, arguments: json }, setOutcome);
    afterCall();
    // Below a long form, the answer would come unseen. It has to be drawn first.
    requestAnimationFrame(() => answer.current?.scrollIntoView({ block: "nearest" }));
  };
  /** @param {KeyboardEvent} event */
  const submitByKey = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) submit(event);
  };
  const shownMistakes = wasRefused ? mistakes : new Map();
  const refusal = [...shownMistakes].map(([name, mistake]) => `\`${name}\`: ${mistake}`).join("; ");
  return html`
    <article>
      <${ToolHeading} tool=${tool} isDenied=${isDenied} />
      <form class="card" onSubmit=${submit} onKeyDown=${submitByKey}>
        <${Field} slot=${slot} draft=${draft} setDraft=${setDraft} mistakes=${shownMistakes} />
        ${!mistakes.size && html`<pre class="sends"><span class="faint">Sends </span>${json}</pre>`}
        <div class="buttons">
          <button class="primary" title="Ctrl+Enter" disabled=${!!outcome.pending}>Call</button>
          ${outcome.pending && html`<${PendingCall} pending=${outcome.pending} />`}
        </div>
      </form>
      <div ref=${answer}>
        ${refusal && html`<${Waiting} error="Nothing was sent. ${refusal}" />`}
        ${outcome.error && html`<${Waiting} error=${outcome.error} />`}
        ${outcome.wasCancelled && html`<${Warning}>The call was cancelled. The server may have acted on it already.<//>`}
        ${outcome.call && html`<${ToolCall} call=${outcome.call} open />`}
      </div>
      <${Fold} summary="Definition">${() => html`<pre>${pretty(tool)}</pre>`}<//>
    </article>`;
}
