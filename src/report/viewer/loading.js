// Values that arrive later, from the page itself or from `mcp-t ui`, and values that outlast their view.

const POLL_MS = 1000;

/**
 * Asks `mcp-t ui`: with a body by POST, or else by GET.
 * @param {string} path @param {object} [body] @param {AbortSignal} [signal] @returns {Promise<Json>}
 */
async function api(path, body, signal) {
  const options = body && { method: "POST", body: JSON.stringify(body), signal };
  let response;
  let answer;
  try {
    response = await fetch(`/api/${path}${location.search}`, options);
    answer = parseJson(await response.text());
  } catch {
    throw new Error(response ? `\`mcp-t ui\` answered HTTP ${response.status} without JSON` : "`mcp-t ui` does not answer");
  }
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/**
 * Loads a value, and again each second for as long as `shouldReload` says so.
 * A load that fails leaves the value as it was, and does not end the polling.
 * @template T
 * @param {() => Promise<T>} load
 * @param {unknown[]} inputs
 * @param {(value: T) => boolean | undefined} [shouldReload]
 * @returns {{value?: T, error?: string, reload: () => void}}
 */
function useLoaded(load, inputs, shouldReload) {
  // The key is new whenever the inputs are, so what was loaded for earlier inputs is never shown.
  const key = useMemo(() => ({}), inputs);
  const [state, setState] = useState(/** @type {{key?: object, value?: T, error?: string}} */ ({}));
  const [round, setRound] = useState({});
  const current = state.key === key ? state : {};
  useEffect(() => {
    let isWanted = true;
    let { value } = current;
    const attempt = async () => {
      let error;
      try {
        value = await load();
      } catch (refusal) {
        error = /** @type {Error} */ (refusal).message;
      }
      if (isWanted) setState({ key, value, error });
      if (shouldReload && (error || shouldReload(/** @type {T} */ (value)))) {
        setTimeout(() => isWanted && attempt(), POLL_MS);
      }
    };
    attempt();
    return () => {
      isWanted = false;
    };
  }, [key, round]);
  return { ...current, reload: () => setRound({}) };
}

/**
 * Stands above a view whose latest poll has failed.
 * @param {{error?: string}} props
 */
function Outdated({ error }) {
  if (!error) return null;
  const notice = `This may be out of date: ${error}. Trying again…`;
  return html`<p class="banner" role="status">${withCodeSpans(notice)}</p>`;
}

const KEPT_VALUES = /** @type {Map<string, any>} */ (new Map());
const KEPT_CHANGES = new EventTarget();

/**
 * Like `useState`, but the value stays for as long as the page does, so that leaving a view loses no work.
 * @template T
 * @param {unknown[]} path @param {T} initial @returns {[T, (value: T) => void]}
 */
function useKept(path, initial) {
  const key = JSON.stringify(path);
  const [, setRound] = useState({});
  useLayoutEffect(() => {
    const redraw = () => setRound({});
    KEPT_CHANGES.addEventListener(key, redraw);
    return () => KEPT_CHANGES.removeEventListener(key, redraw);
  }, [key]);
  /** @param {T} value */
  const keep = (value) => {
    KEPT_VALUES.set(key, value);
    KEPT_CHANGES.dispatchEvent(new Event(key));
  };
  return [KEPT_VALUES.get(key) ?? initial, keep];
}

/**
 * What the field of an event holds.
 * @param {Event} event
 */
function fieldValue(event) {
  return /** @type {HTMLInputElement} */ (event.currentTarget).value;
}
