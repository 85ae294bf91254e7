// Finds the judge's quotes in a trial, and marks the one that the reader chose.

/** @typedef {{start: number, end: number}} TextRange */
/** @typedef {{key: string, turnNumber?: number, texts: string[]}} Passage One event, with its texts as they are shown. */
/** @typedef {TextRange & {key: string, text: string}} Marking A range in one text of a passage. */

/** The markings of the reader's latest choice. Each click makes a new list, which unfolds and scrolls again. */
const Markings = preact.createContext(/** @type {Marking[]} */ ([]));
const MAX_SHOWN_CHARS = 20_000;

/**
 * What a passage goes by: its turn, its call in that turn, and who speaks in it.
 * @param {number | undefined} turn @param {number | undefined} call @param {string} speaker
 */
function passageKey(turn, call, speaker) {
  if (call === undefined) return `${turn}`;
  // Within a call, the user speaks only by filling in a form.
  const part = { user: "form", error: "result", not_sent: "result" }[speaker] ?? speaker;
  return `${turn}/${call}/${part}`;
}

/** @param {number | undefined} step */
function stepKey(step) {
  return `step/${step}`;
}

/** @param {Trial} trial @returns {Generator<Passage>} */
function* passagesOf(trial) {
  /** @param {Exchanged} exchanged */
  const outcomeTexts = (exchanged) => partsOf(exchanged).flatMap((part) => part.text ?? []);
  for (const [turnIndex, turn] of (trial.turns ?? []).entries()) {
    /** @param {number | undefined} call @param {string} speaker @param {string[]} texts */
    const passage = (call, speaker, texts) => ({
      key: passageKey(turnIndex, call, speaker),
      turnNumber: turn.turn_number,
      texts,
    });
    for (const [index, call] of (turn.tool_calls ?? []).entries()) {
      yield passage(index, "agent", [call.said_before ?? ""]);
      yield passage(index, "call", [call.tool_name, pretty(call.input_params)]);
      yield passage(index, "form", (call.asides ?? []).filter(isForm).map(textOfAside));
      yield passage(index, "result", outcomeTexts(call));
    }
    yield passage(undefined, turn.speaker, [turn.message]);
  }
  for (const [index, step] of (trial.steps ?? []).entries()) {
    if (step.phase === "verify") yield { key: stepKey(index), texts: outcomeTexts(step) };
  }
}

/** @param {Aside} aside */
function isForm(aside) {
  return aside.method === "elicitation/create";
}

/**
 * A way to compare texts: `pieces` takes a text apart, and `keep` gives what counts of each piece.
 * @typedef {{pieces: RegExp, keep: (piece: string) => string}} Folding
 */

/** @param {string} piece */
function unescaped(piece) {
  if (!piece.startsWith("\\")) return piece;
  const code = /u(\w{4})$/.exec(piece)?.[1];
  return code ? String.fromCharCode(parseInt(code, 16)) : "";
}

/**
 * The strictest first. The page lays JSON out, and keeps a number's spelling where the judge saw its value.
 * @type {Folding[]}
 */
const FOLDINGS = [
  {
    pieces: /\\+u[\da-fA-F]{4}|\\+[nrt]?|[^]/g,
    keep: (piece) => unescaped(piece).trim().toLowerCase(),
  },
  {
    pieces: /\d+(\.\d+)?([eE][+-]?\d+)?|\\+u[\da-fA-F]{4}|\\+[nrt]?|[^]/g,
    keep(piece) {
      if (/^\d/.test(piece)) return `#${Number(piece).toPrecision(15)}#`;
      return unescaped(piece).replace(/\P{L}/u, "").toLowerCase();
    },
  },
];

/**
 * Several texts as one folded text. `origins` tells for each of its characters the piece that it came from.
 * @param {string[]} texts @param {Folding} folding
 */
function foldTexts(texts, { pieces, keep }) {
  let folded = "";
  /** @type {(TextRange & {textIndex: number})[]} */
  const origins = [];
  for (const [textIndex, text] of texts.entries()) {
    for (const piece of text.matchAll(pieces)) {
      const kept = keep(piece[0]);
      const origin = { textIndex, start: piece.index, end: piece.index + piece[0].length };
      folded += kept;
      while (origins.length < folded.length) origins.push(origin);
    }
  }
  return { folded, origins };
}

/**
 * A quote may stand in its passage several times. `offset` is about where the judge found it, not counting layout.
 * @param {Passage} passage @param {string} quoted @param {Folding} folding @param {number} offset @returns {Marking[]}
 */
function markingsIn(passage, quoted, folding, offset) {
  const wanted = foldTexts([quoted], folding).folded;
  if (!wanted) return [];
  const { folded, origins } = foldTexts(passage.texts, folding);
  let best = folded.indexOf(wanted);
  for (let next = best; next >= 0; next = folded.indexOf(wanted, next + 1)) {
    if (Math.abs(next - offset) < Math.abs(best - offset)) best = next;
  }
  if (best < 0) return [];
  const byText = Map.groupBy(origins.slice(best, best + wanted.length), (origin) => origin.textIndex);
  return [...byText].map(([textIndex, found]) => ({
    key: passage.key,
    text: passage.texts[textIndex],
    start: found[0].start,
    end: found[found.length - 1].end,
  }));
}

/**
 * The text in which a quote's `start` counts.
 * @param {Trial} trial @param {Quote} quote @returns {string}
 */
function sourceOfQuote(trial, { place = {}, speaker }) {
  const turn = trial.turns?.[place.turn ?? -1];
  const call = turn?.tool_calls?.[place.call ?? -1];
  if (turn && !call) return turn.message;
  if (speaker === "agent") return call?.said_before ?? "";
  if (speaker === "user" || speaker === "form") return "";
  if (speaker === "call") return jsonText(call?.input_params);
  const { result, error } = call ?? trial.steps?.[place.step ?? -1] ?? {};
  const texts = asList(result?.content).map((block) => block?.text ?? "");
  return error ?? [...texts, jsonText(result?.structuredContent)].join("\n");
}

/**
 * @param {Trial} trial @param {Quote} quote @param {Passage} passage The one that the quote names.
 * @returns {Marking[]}
 */
function markingsOfPlaced(trial, quote, passage) {
  const source = sourceOfQuote(trial, quote);
  const before = [...source].slice(0, quote.place?.start ?? 0).join("");
  // A call's passage has the tool's name before the arguments.
  const isInArguments = quote.speaker === "call" && source.startsWith(quote.text, before.length);
  const skipped = isInArguments ? [passage.texts[0], before] : [before];
  for (const folding of FOLDINGS) {
    const found = markingsIn(passage, quote.text, folding, foldTexts(skipped, folding).folded.length);
    if (found.length) return found;
  }
  // It takes in words that only the judge was shown, such as those that stand for a picture.
  return passage.texts.filter(Boolean).map((text) => ({ key: passage.key, text, start: 0, end: text.length }));
}

/**
 * For a run that tells only a quote's turn. Such a quote may take in the JSON around a message.
 * @param {Quote} quote @param {Passage[]} passages @returns {Marking[]}
 */
function markingsOfUnplaced(quote, passages) {
  const ourKeys = /\b(user|agent|result|error|not_sent|tool_call|arguments|tool_asked_user|user_answered)"\s*:/g;
  const inTurn = passages.filter((passage) => !quote.turn_number || passage.turnNumber === quote.turn_number);
  for (const quoted of [quote.text, quote.text.replace(ourKeys, "")]) {
    for (const folding of FOLDINGS) {
      for (const passage of inTurn) {
        const found = markingsIn(passage, quoted, folding, 0);
        if (found.length) return found;
      }
    }
  }
  return [];
}

/** @param {Trial} trial @param {Quote} quote @returns {Marking[]} */
function markingsOf(trial, quote) {
  const passages = [...passagesOf(trial)];
  const { place, speaker } = quote;
  if (!place || !speaker) return markingsOfUnplaced(quote, passages);
  const key = speaker === "end_state" ? stepKey(place.step) : passageKey(place.turn, place.call, speaker);
  const passage = passages.find((candidate) => candidate.key === key);
  return passage ? markingsOfPlaced(trial, quote, passage) : [];
}

/**
 * The reader's latest choice, if it marks something in one of these passages.
 * @param {string[]} keys
 */
function useChoiceIn(keys) {
  const markings = useContext(Markings);
  return markings.some((marking) => keys.includes(marking.key)) && markings;
}

/** @param {{marking: Marking}} props */
function MarkedRange({ marking }) {
  const isFirst = useContext(Markings)[0] === marking;
  const element = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => {
    if (isFirst) element.current?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [marking]);
  return html`<mark ref=${element}>${marking.text.slice(marking.start, marking.end)}</mark>`;
}

/**
 * A text of the passage `at`. A long one is cut, but never before its marking.
 * @param {{text: string, at?: string}} props
 */
function MarkedText({ text, at }) {
  const marking = useContext(Markings).find((candidate) => candidate.key === at && candidate.text === text);
  const [isWhole, setWhole] = useState(false);
  const { start = 0, end = 0 } = marking ?? {};
  const rest = cutTo(text.slice(end), isWhole ? Infinity : MAX_SHOWN_CHARS);
  const hiddenLength = text.length - end - rest.length;
  return html`
    ${text.slice(0, start)}
    ${marking && html`<${MarkedRange} marking=${marking} />`}
    ${rest}
    ${hiddenLength > 0 && html`
      <button class="more" onClick=${() => setWhole(true)}>Show the other ${counted(hiddenLength, "character")}</button>`}`;
}
