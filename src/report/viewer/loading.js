// Values that arrive later, from the page itself or from `mcp-t ui`.

/**
 * Asks `mcp-t ui`: with a body by POST, or else by GET.
 * @param {string} path @param {object} [body] @returns {Promise<Json>}
 */
async function api(path, body) {
  const options = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(`/api/${path}${location.search}`, options);
  const answer = parseJson(await response.text());
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

/**
 * Loads a value, and again each second for as long as `shouldReload` says so.
 * @template T
 * @param {() => Promise<T>} load
 * @param {unknown[]} inputs
 * @param {(value: T) => boolean | undefined} [shouldReload]
 * @returns {{value?: T, error?: string}}
 */
function useLoaded(load, inputs, shouldReload) {
  // The key is new whenever the inputs are, so what was loaded for earlier inputs is never shown.
  const key = useMemo(() => ({}), inputs);
  const [state, setState] = useState(/** @type {{key?: object, value?: T, error?: string}} */ ({}));
  useEffect(() => {
    let isWanted = true;
    const attempt = async () => {
      /** @type {{value?: T, error?: string}} */
      const loaded = await load().then(
        (value) => ({ value }),
        (error) => ({ error: error.message }),
      );
      if (isWanted) setState({ key, ...loaded });
      if (loaded.value && shouldReload?.(loaded.value)) setTimeout(() => isWanted && attempt(), 1000);
    };
    attempt();
    return () => {
      isWanted = false;
    };
  }, [key]);
  return state.key === key ? state : {};
}
