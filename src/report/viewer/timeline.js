// Where a trial's time went: a lane for each model and one for the server.

/** @typedef {{lane: string, name: string, start: number, length: number}} Span Its times are in seconds. */

const LANES = ["user", "agent", "tools", "steps", "judge"];
const MAX_SPANS_IN_LANE = 1000;

/** @param {Trial} trial @returns {Span[]} */
function spansOf(trial) {
  /** @param {string | undefined} timestamp */
  const sinceStart = (timestamp) => (Date.parse(timestamp ?? "") - Date.parse(trial.timestamp ?? "")) / 1000;
  const requests = (trial.model_requests ?? []).map((request) => ({
    lane: request.role,
    name: request.model,
    start: sinceStart(request.timestamp),
    length: request.usage.seconds,
  }));
  const calls = (trial.turns ?? [])
    .flatMap((turn) => turn.tool_calls ?? [])
    .map((call) => ({
      lane: "tools",
      name: call.tool_name,
      start: sinceStart(call.timestamp),
      length: call.execution_time_ms / 1000,
    }));
  const steps = (trial.steps ?? [])
    .filter((step) => step.kind !== "say")
    .map((step) => ({
      lane: "steps",
      name: step.step,
      start: sinceStart(step.timestamp),
      length: step.execution_time_ms / 1000,
    }));
  return [...requests, ...calls, ...steps].filter((span) => Number.isFinite(span.start));
}

/** @param {{name: string, spans: Span[], totalSeconds: number}} props */
function Lane({ name, spans, totalSeconds }) {
  if (!spans.length) return null;
  const busySeconds = spans.reduce((sum, span) => sum + span.length, 0);
  /** @param {number} seconds */
  const shareOfWidth = (seconds) => `${(100 * seconds) / totalSeconds}%`;
  /** @param {Span} span */
  const showSpan = (span) => {
    const title = `${printable(span.name)}, ${formatSeconds(span.length)}`;
    const style = { left: shareOfWidth(span.start), width: shareOfWidth(span.length) };
    return html`<i class=${name} title=${title} style=${style} />`;
  };
  return html`
    <span>${name}</span>
    <div class="lane">${spans.slice(0, MAX_SPANS_IN_LANE).map(showSpan)}</div>
    <time>${formatSeconds(busySeconds)}</time>`;
}

/** @param {{trial: Trial}} props */
function Timeline({ trial }) {
  const spans = spansOf(trial);
  if (!spans.length) return null;
  const totalSeconds = spans.reduce((end, span) => Math.max(end, span.start + span.length), trial.execution_time);
  /** @param {string} name */
  const showLane = (name) => {
    const spansInLane = spans.filter((span) => span.lane === name);
    return html`<${Lane} name=${name} spans=${spansInLane} totalSeconds=${totalSeconds} />`;
  };
  return html`
    <${Section} title="Timeline, ${formatSeconds(totalSeconds)} in all">
      <div class="timeline">${LANES.map(showLane)}</div>
    <//>`;
}
