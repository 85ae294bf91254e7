// The forms that a value may take under a JSON Schema. A server wrote the schema, so it may have any shape.

const MAX_SHAPES = 50;
const MAX_OUTLINE_DEPTH = 3;
const MAX_FREE_REFERENCES = 3;

/** @type {Shape} Any value can be written as JSON, whatever the schema says. */
const JSON_SHAPE = { kind: "json", title: "JSON", schema: {} };

/** @param {Json} value @returns {Json} */
function asObject(value) {
  return value && typeof value === "object" && !Array.isArray(value) ? value : {};
}

/**
 * What a reference such as "#/$defs/Item" points to. One to another document is never fetched.
 * @param {string} reference @param {Json} root @returns {Json}
 */
function resolveReference(reference, root) {
  if (!/^#(\/|$)/.test(reference)) return undefined;
  try {
    const keys = decodeURIComponent(reference).split("/").slice(1);
    return keys.reduce((parent, key) => parent?.[key.replaceAll("~1", "/").replaceAll("~0", "~")], root);
  } catch {
    return undefined;
  }
}

/**
 * One schema for what has to fit both. Where they disagree, the second wins.
 * @param {Json} first @param {Json} second @returns {Json}
 */
function mergeSchemas(first, second) {
  const properties = new Map(Object.entries(asObject(first.properties)));
  for (const [name, schema] of Object.entries(asObject(second.properties))) {
    properties.set(name, properties.has(name) ? { allOf: [properties.get(name), schema] } : schema);
  }
  const required = [...asList(first.required), ...asList(second.required)];
  return { ...first, ...second, properties: Object.fromEntries(properties), required };
}

/**
 * A schema with its `$ref` and `allOf` worked in.
 * @param {Json} schema @param {Json} root
 * @param {Set<string>} followed Each reference is followed once, since it may lead back to itself.
 * @returns {Json}
 */
function flatSchema(schema, root, followed = new Set()) {
  const { $ref: reference, allOf, ...own } = asObject(schema);
  const parts = [...asList(allOf)];
  if (typeof reference === "string" && !followed.has(reference)) {
    followed.add(reference);
    parts.unshift({ title: reference.split("/").at(-1), ...asObject(resolveReference(reference, root)) });
  }
  return [...parts.map((part) => flatSchema(part, root, followed)), own].reduce(mergeSchemas, {});
}

/**
 * The schema itself, or each of its `oneOf` or `anyOf` with what they share.
 * @param {Json} schema @param {Json} root @param {Set<string>} followed @returns {Json[]}
 */
function branchesOf(schema, root, followed) {
  const { oneOf, anyOf, ...shared } = flatSchema(schema, root, followed);
  const branches = asList(oneOf ?? anyOf).slice(0, MAX_SHAPES);
  if (!branches.length) return [shared];
  // Deep down, branches no longer follow what a sibling has, or a tangled schema would take for ever.
  /** @param {Json} branch */
  const expand = (branch) => branchesOf(branch, root, followed.size < MAX_FREE_REFERENCES ? new Set(followed) : followed);
  return branches.flatMap(expand).map((branch) => mergeSchemas({ ...shared, title: undefined }, branch));
}

/**
 * The values among which to choose, as JSON. A whole number too long for this page to hold has to be typed.
 * @param {Json} schema @returns {string[]}
 */
function choicesOf(schema) {
  const values = "const" in schema ? [schema.const] : asList(schema.enum);
  if (values.some((value) => Number.isInteger(value) && !Number.isSafeInteger(value))) return [];
  return values.map((value) => JSON.stringify(value));
}

/**
 * What tells an object from the other branches: its title, a field that is fixed, or the fields that it needs.
 * @param {Json} schema @param {Json} root
 */
function objectTitle(schema, root) {
  if (typeof schema.title === "string" && schema.title) return schema.title;
  for (const [name, property] of Object.entries(schema.properties)) {
    const choices = choicesOf(flatSchema(property, root));
    if (choices.length === 1) return `${name}: ${choices[0]}`;
  }
  return schema.required.length ? `with ${[...new Set(schema.required)].join(", ")}` : "object";
}

/**
 * How a value is written, such as `[{"name": string}]`.
 * @param {Json} schema @param {Json} root @param {number} depth @returns {string}
 */
function outlineOf(schema, root, depth) {
  const flat = flatSchema(schema, root);
  const fields = fieldsOf(flat);
  if (depth > 0 && flat.items) return `[${outlineOf(flat.items, root, depth - 1)}]`;
  if (depth > 0 && fields.length) {
    const members = fields.map((field) => `${JSON.stringify(field.name)}: ${outlineOf(field.schema, root, depth - 1)}`);
    return `{${members.join(", ")}}`;
  }
  return choicesOf(flat).join(" | ") || (typeof flat.type === "string" ? flat.type : "…");
}

/** @param {Json} type @param {Json} schema @param {Json} root @returns {Shape} */
function shapeOfType(type, schema, root) {
  switch (type) {
    case "string":
    case "null":
      return { kind: type, title: type, schema };
    case "number":
    case "integer":
      return { kind: "number", title: type, schema };
    case "boolean":
      return { kind: "choice", title: type, schema, choices: ["true", "false"] };
    case "array":
      return { kind: "json", title: "array, as JSON", schema, example: outlineOf(schema, root, MAX_OUTLINE_DEPTH) };
    case "object":
      if (fieldsOf(schema).length) return { kind: "object", title: objectTitle(schema, root), schema };
      return { kind: "json", title: "object, as JSON", schema, example: "{…}" };
    default:
      return JSON_SHAPE;
  }
}

/** @param {Json} schema A flat one. @param {Json} root @returns {Shape[]} */
function shapesOfBranch(schema, root) {
  const choices = choicesOf(schema);
  if (choices.length) return [{ kind: "choice", title: "choice", schema, choices }];
  const types = [schema.type ?? (fieldsOf(schema).length ? "object" : undefined)].flat();
  if (schema.nullable === true) types.push("null");
  return types.map((type) => shapeOfType(type, schema, root));
}

/**
 * Each has a title of its own. Null and JSON come last.
 * @param {Json} schema @param {Json} root @returns {Shape[]}
 */
function shapesOf(schema, root) {
  const found = branchesOf(schema, root, new Set()).flatMap((branch) => shapesOfBranch(branch, root));
  /** @type {Map<string, Shape>} */
  const shapes = new Map();
  for (const shape of found.filter((each) => each !== JSON_SHAPE).slice(0, MAX_SHAPES)) {
    const namesake = shapes.get(shape.title);
    const isTaken = namesake || shape.title === JSON_SHAPE.title;
    if (!isTaken) {
      shapes.set(shape.title, shape);
    } else if (shape.kind === "object") {
      const title = `${shape.title} (${shapes.size + 1})`;
      shapes.set(title, { ...shape, title });
    } else if (namesake?.choices && shape.choices) {
      shapes.set(shape.title, { ...namesake, choices: [...new Set([...namesake.choices, ...shape.choices])] });
    }
  }
  const nullLast = [...shapes.values()].sort((left, right) => Number(left.kind === "null") - Number(right.kind === "null"));
  return [...nullLast, JSON_SHAPE];
}

/**
 * The shapes of a tool's arguments, which are an object whatever the schema says.
 * @param {Json} root @returns {Shape[]}
 */
function argumentShapes(root) {
  const objects = shapesOf(root, root).filter((shape) => shape.kind === "object");
  if (objects.length > 1) return [...objects, JSON_SHAPE];
  return [{ kind: "object", title: "form", schema: objects[0]?.schema ?? flatSchema({}, root) }, JSON_SHAPE];
}

/**
 * An object's properties, and those that it requires without describing them.
 * @param {Json} schema A flat one. @returns {{name: string, schema: Json, isRequired: boolean}[]}
 */
function fieldsOf(schema) {
  const properties = new Map(Object.entries(schema.properties));
  const names = new Set([...properties.keys(), ...schema.required.map(String)]);
  return [...names].map((name) => ({ name, schema: properties.get(name), isRequired: schema.required.includes(name) }));
}
