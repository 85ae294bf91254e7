// What a call or a step got back, as the texts and media that are shown.

/** @typedef {{label?: string, text?: string, mediaUrl?: string, mimeType?: string}} ResultPart */

const SHOWN_MEDIA = /^(image\/(png|jpeg|gif|webp)|audio\/[\w.+-]+)$/;

/** @param {Json} block @returns {ResultPart} */
function partOfBlock(block) {
  const { text, mimeType, data, blob, uri } = block?.resource ?? block ?? {};
  const base64 = data ?? blob;
  const label = typeof uri === "string" ? uri : undefined;
  if (typeof mimeType === "string" && SHOWN_MEDIA.test(mimeType) && typeof base64 === "string") {
    return { label, mediaUrl: `data:${mimeType};base64,${base64}`, mimeType };
  }
  return typeof text === "string" ? { label, text: pretty(text) } : { text: pretty(block) };
}

/**
 * The texts and the media in the result of a tool, a resource or a prompt.
 * @param {Json} result @returns {ResultPart[]}
 */
function partsOfResult(result) {
  const messageBlocks = asList(result.messages).map((message) => message?.content);
  const blocks = [...asList(result.content), ...asList(result.contents), ...messageBlocks];
  const parts = blocks.map(partOfBlock);
  const structured = isComposite(result.structuredContent) && pretty(result.structuredContent);
  if (structured && !parts.some((part) => part.text === structured)) {
    parts.push({ label: "structuredContent", text: structured });
  }
  return parts.length ? parts : [{ text: pretty(result) }];
}

/** @param {Exchanged} exchanged */
function hasResult(exchanged) {
  return exchanged.result !== undefined && exchanged.result !== null;
}

/**
 * The result or the JSON-RPC error, as the server wrote it.
 * @param {Exchanged} exchanged @returns {string | undefined}
 */
function rawReplyOf(exchanged) {
  if (exchanged.reply_text) return exchanged.reply_text;
  if (hasResult(exchanged)) return jsonText(exchanged.result);
  return exchanged.rpc_error && jsonText(exchanged.rpc_error);
}

/**
 * The same as a value.
 * @param {Exchanged} exchanged @returns {Json}
 */
function replyOf(exchanged) {
  const { reply_text: text, result, rpc_error: rpcError } = exchanged;
  return text && holdsJson(text) ? parseJson(text) : (result ?? rpcError);
}

/** @param {Exchanged} exchanged @returns {ResultPart[]} */
function partsOf(exchanged) {
  const reply = replyOf(exchanged);
  if (hasResult(exchanged)) return partsOfResult(reply);
  if (!exchanged.error) return [];
  const details = reply?.data === undefined ? [] : [{ label: "data", text: pretty(reply.data) }];
  // A call has the code in its message, and a step beside it.
  const code = exchanged.error_code === undefined ? "" : `JSON-RPC error ${exchanged.error_code}: `;
  return [{ text: code + exchanged.error }, ...details];
}

/** @param {Aside} aside */
function textOfAside(aside) {
  const answer = aside.answer ? ` → ${jsonText(aside.answer)}` : "";
  return jsonText(aside.params) + answer;
}
