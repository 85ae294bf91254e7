// The fields of a tool's form, and the JSON that they come to. What is typed is never joined to other JSON unchecked.

/** A schema may require an object within itself without end. Deeper than this, one starts as left out. */
const MAX_OPEN_DEPTH = 4;
const LEFT_OUT = "";
const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

/**
 * The shape that a value has now, or none if it is left out.
 * @param {Slot} slot @param {Draft} draft @returns {Shape | undefined}
 */
function shapeIn(slot, draft) {
  if (draft.shape === LEFT_OUT) return undefined;
  const chosen = slot.shapes.find((shape) => shape.title === draft.shape);
  return chosen ?? (slot.isRequired && slot.path.length <= MAX_OPEN_DEPTH ? slot.shapes[0] : undefined);
}

/** @param {Slot} parent @param {Shape} shape @returns {Slot[]} */
function slotsIn({ root, path }, shape) {
  return fieldsOf(shape.schema).map(({ name, schema, isRequired }) => ({
    root,
    path: [...path, name],
    schema: flatSchema(schema, root),
    shapes: shapesOf(schema, root),
    isRequired,
  }));
}

/** @param {Slot} slot */
function nameOfSlot(slot) {
  return slot.path.join(".") || "arguments";
}

/** @param {Draft} parent @param {Slot} slot @returns {Draft} */
function draftIn(parent, slot) {
  return parent.fields?.get(slot.path[slot.path.length - 1]) ?? {};
}

/**
 * What has been typed or chosen for this shape. A choice of one is made already.
 * @param {Shape} shape @param {Draft} draft
 */
function textIn(shape, draft) {
  if (shape.choices?.length === 1 && draft.shape !== LEFT_OUT) return shape.choices[0];
  const text = draft.texts?.get(shape.kind) ?? "";
  return !shape.choices || shape.choices.includes(text) ? text : "";
}

/**
 * Why a text is no value of this shape, if it is none.
 * @param {Shape} shape @param {string} text
 */
function mistakeIn(shape, text) {
  if (shape.kind === "choice" && !text) return "choose a value";
  if (shape.kind === "number" && !JSON_NUMBER.test(text.trim())) return "write a number, such as 12 or -0.5";
  if (shape.kind !== "json") return undefined;
  try {
    JSON.parse(text);
    return undefined;
  } catch (error) {
    return text.trim() ? `this is not JSON (${/** @type {Error} */ (error).message})` : "write a value as JSON";
  }
}

/**
 * A value as JSON, in which a number has the digits that were typed. It is undefined if the value is left out.
 * @param {Slot} slot @param {Draft} draft
 * @param {Map<string, string>} mistakes Gets what is wrong, by the name of the field.
 * @returns {string | undefined}
 */
function jsonOfDraft(slot, draft, mistakes) {
  const shape = shapeIn(slot, draft);
  if (!shape) return undefined;
  if (shape.kind === "null") return "null";
  if (shape.kind === "object") {
    const members = [];
    for (const field of slotsIn(slot, shape)) {
      const json = jsonOfDraft(field, draftIn(draft, field), mistakes);
      if (json !== undefined) members.push(`${JSON.stringify(field.path.at(-1))}: ${json}`);
    }
    return `{${members.join(", ")}}`;
  }
  const text = textIn(shape, draft);
  const mistake = mistakeIn(shape, text);
  if (mistake) {
    mistakes.set(nameOfSlot(slot), mistake);
    return undefined;
  }
  return shape.kind === "string" ? JSON.stringify(text) : text.trim();
}

/** @typedef {{slot: Slot, draft: Draft, setDraft: (draft: Draft) => void, mistakes: Map<string, string>}} FieldProps */

/**
 * Chooses how a value is sent, or that it is left out. So an empty string, null and no value can be told apart.
 * @param {FieldProps} props
 */
function ShapePicker({ slot, draft, setDraft }) {
  /** @param {Event} event */
  const choose = (event) => {
    const shape = fieldValue(event);
    const texts = new Map(draft.texts);
    const json = shape === JSON_SHAPE.title && jsonOfDraft(slot, draft, new Map());
    if (json) texts.set("json", json);
    setDraft({ ...draft, shape, texts });
  };
  const value = shapeIn(slot, draft)?.title ?? LEFT_OUT;
  return html`
    <select class="shape" aria-label="Send ${nameOfSlot(slot)} as" value=${value} onChange=${choose}>
      ${slot.path.length > 0 && html`<option value=${LEFT_OUT}>left out</option>`}
      <${Options} values=${slot.shapes.map((shape) => shape.title)} />
    </select>`;
}

/**
 * The box of a value that is left out is empty, and typing into it takes the value in.
 * @param {FieldProps} props
 */
function ValueInput({ slot, draft, setDraft, mistakes }) {
  const chosen = shapeIn(slot, draft);
  const shape = chosen ?? slot.shapes[0];
  if (shape.kind === "null" || shape.kind === "object") return null;

  /** @param {Event} event */
  const edit = (event) => {
    const text = fieldValue(event);
    const isWithdrawn = !text && !slot.isRequired && shape === slot.shapes[0];
    setDraft({ ...draft, shape: isWithdrawn ? LEFT_OUT : shape.title, texts: new Map(draft.texts).set(shape.kind, text) });
  };
  const name = nameOfSlot(slot);
  const value = chosen ? textIn(shape, draft) : "";
  const attributes = { value, "aria-label": name, "aria-invalid": mistakes.has(name) };
  if (shape.choices) {
    return html`
      <select ...${attributes} onChange=${edit}>
        <option value="" />
        <${Options} values=${shape.choices} />
      </select>`;
  }
  if (shape.kind === "number") return html`<input ...${attributes} autocomplete="off" onInput=${edit} />`;
  const placeholder = chosen && shape.kind === "string" ? "an empty string" : shape.example;
  const rows = Math.min(12, value.split("\n").length);
  return html`<textarea ...${attributes} rows=${rows} placeholder=${placeholder} spellcheck=${false} onInput=${edit} />`;
}

/** @param {FieldProps} props @returns {View} */
function Field(props) {
  const { slot, draft, setDraft, mistakes } = props;
  const shape = shapeIn(slot, draft);
  /** @param {Slot} field */
  const showField = (field) => {
    const key = field.path[field.path.length - 1];
    /** @param {Draft} changed */
    const setField = (changed) => setDraft({ ...draft, fields: new Map(draft.fields).set(key, changed) });
    return html`<${Field} key=${key} slot=${field} draft=${draftIn(draft, field)} setDraft=${setField} mistakes=${mistakes} />`;
  };
  const fields = shape?.kind === "object" ? slotsIn(slot, shape) : [];
  const { default: fallback, format } = slot.schema;
  const description = slot.schema.description ?? shape?.schema.description;
  const isArgument = slot.path.length > 0;
  const described = slot.shapes.filter((each) => each !== JSON_SHAPE);
  const facts = [
    isArgument && !shape && described.map((each) => each.title).join(" or "),
    isArgument && slot.isRequired && "required",
    typeof format === "string" && format,
    fallback !== undefined && `default ${JSON.stringify(fallback)}`,
  ];
  const mistake = mistakes.get(nameOfSlot(slot));
  return html`
    <div class="field">
      <div class="named">
        <b>${slot.path.at(-1) ?? "Arguments"}</b>
        <${ShapePicker} ...${props} />
        <span class="faint">${joinFacts(facts)}</span>
      </div>
      ${description && html`<p class="faint prose">${pretty(description)}</p>`}
      <${ValueInput} ...${props} />
      ${mistake && html`<p class="mistake bad">${capitalized(mistake)}</p>`}
      ${fields.length > 0 && html`<div class="fields">${fields.map(showField)}</div>`}
    </div>`;
}
