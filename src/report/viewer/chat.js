// A trial's conversation and steps, in the order in which they happened.

const PIECES_PER_PAGE = 200;

/** @param {{text?: string, at: string}} props */
function Bubble({ text, at }) {
  if (!text) return null;
  return html`<div class="bubble"><${MarkedText} text=${text} at=${at} /></div>`;
}

/** @param {{turn: Turn, index?: number}} props `index` is its place in the trial, if it can be quoted. */
function Message({ turn, index }) {
  /** @param {Call} call @param {number} callIndex */
  const showCall = (call, callIndex) => {
    /** @param {string} speaker */
    const keyOf = (speaker) => passageKey(index, callIndex, speaker);
    return html`
      <${Bubble} text=${call.said_before} at=${keyOf("agent")} />
      <${ToolCall} call=${call} keys=${{ input: keyOf("call"), form: keyOf("form"), outcome: keyOf("result") }} />`;
  };
  const isEmpty = !turn.message && !turn.tool_calls;
  return html`
    <div class="message ${turn.speaker}">
      <h5>${turn.speaker === "user" ? "User" : "Agent"} · turn ${turn.turn_number}</h5>
      ${turn.tool_calls?.map(showCall)}
      <${Bubble} text=${turn.message} at=${passageKey(index, undefined, turn.speaker)} />
      ${isEmpty && html`<i class="faint">No message.</i>`}
    </div>`;
}

/**
 * A trial's pieces in order, each under a key that the same piece of another trial shares.
 * A key is numbers between dots, so sorting the keys of several trials keeps this order.
 * @param {Trial} trial @param {string | null} ending
 */
function piecesOf(trial, ending) {
  /** @type {Map<string, View>} */
  const pieces = new Map();
  const turnsLeft = [...(trial.turns ?? []).entries()];
  /** @param {string} prefix @param {number} count */
  const addTurns = (prefix, count) => {
    for (const [index, turn] of turnsLeft.splice(0, count)) {
      pieces.set(`${prefix}.${index}`, html`<${Message} turn=${turn} index=${index} />`);
    }
  };
  /** @param {string} key @param {Step} step */
  const addSay = (key, step) => {
    pieces.set(`${key}.1`, html`<p class="say"><${StepTitle} step=${step} /></p>`);
    // The message and its reply.
    addTurns(`${key}.2`, 2);
    if (step.message || step.assertions) pieces.set(`${key}.3`, html`<${StepChecks} step=${step} />`);
  };
  /** @param {number} rank @param {string} phase @param {string} [title] */
  const addSteps = (rank, phase, title) => {
    for (const [index, step] of (trial.steps ?? []).entries()) {
      if (step.phase !== phase) continue;
      if (title) pieces.set(`${rank}.0`, html`<h5 class="phase">${title}</h5>`);
      const key = `${rank}.${step.number}`;
      if (step.kind === "say") addSay(key, step);
      else pieces.set(key, html`<${StepView} step=${step} at=${stepKey(index)} />`);
    }
  };

  addSteps(1, "setup");
  addSteps(2, "steps");
  addTurns("3", turnsLeft.length);
  if (ending) pieces.set("4", html`<p class="ending">The conversation ended because ${withCodeSpans(ending)}.</p>`);
  if (trial.assertions) pieces.set("5", html`<${Checks} checks=${trial.assertions} />`);
  addSteps(6, "verify", "End state");
  addSteps(7, "teardown", "Teardown");
  return pieces;
}

/** @param {{trial: Trial, ending: string | null}} props */
function Transcript({ trial, ending }) {
  const pieces = useMemo(() => [...piecesOf(trial, ending).values()], [trial]);
  const leastShown = useContext(Markings).length ? pieces.length : 0;
  // In a long transcript the failed step also comes first, since it may be beyond the first page.
  const failedStep = pieces.length > PIECES_PER_PAGE && trial.steps?.find(wentWrong);
  return html`
    <div class="transcript">
      ${failedStep && html`<${StepView} step=${failedStep} />`}
      <${Paged} items=${pieces} step=${PIECES_PER_PAGE} atLeast=${leastShown} show=${(/** @type {View} */ piece) => piece} />
    </div>`;
}
