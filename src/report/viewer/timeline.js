// Where a trial's time went: a lane for each model and one for the server.

/** @param {{trial: Trial}} props */
function Timeline({ trial }) {
  const at = (/** @type {string | undefined} */ timestamp) => (Date.parse(timestamp ?? "") - Date.parse(trial.timestamp ?? "")) / 1000;
  const calls = (trial.turns ?? []).flatMap((turn) => turn.tool_calls ?? []);
  const spans = [
    ...(trial.model_requests ?? []).map((asked) => ({ lane: asked.role, name: asked.model, start: at(asked.timestamp), length: asked.usage.seconds })),
    ...calls.map((call) => ({ lane: "tools", name: call.tool_name, start: at(call.timestamp), length: call.execution_time_ms / 1000 })),
    ...(trial.steps ?? []).filter((step) => !step.step.startsWith("say ")).map((step) => ({ lane: "steps", name: step.step, start: at(step.timestamp), length: step.execution_time_ms / 1000 })),
  ].filter((span) => Number.isFinite(span.start));
  if (!spans.length) return null;
  const total = spans.reduce((end, span) => Math.max(end, span.start + span.length), trial.execution_time);
  const lane = (/** @type {string} */ name) => {
    const own = spans.filter((span) => span.lane === name);
    const block = (/** @type {typeof spans[0]} */ span) => html`<i class=${name} title="${printable(span.name)}, ${seconds(span.length)}" style=${{ left: `${(100 * span.start) / total}%`, width: `${(100 * span.length) / total}%` }} />`;
    return own.length > 0 && html`<span>${name}</span><div class="lane">${own.slice(0, 1000).map(block)}</div><time>${seconds(own.reduce((sum, span) => sum + span.length, 0))}</time>`;
  };
  return html`<${Section} title="Timeline, ${seconds(total)} in all"><div class="timeline">${["user", "agent", "tools", "steps", "judge"].map(lane)}</div><//>`;
}
