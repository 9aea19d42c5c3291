// The pages edit an entity's definition in the form that the pipeline file has. These functions read that form.

import { of } from '../lib/api.js';

/** The route of a pipeline's definitions. */
export const definitions = (pipeline) => `${of(pipeline)}/definitions`;

/** With saved, the request replaces that entity, unless somebody has changed it since it was read. */
export const saving = (definition, saved) => ({ entities: [{ entityId: saved?.entityId, ifRevision: saved?.revision, definition }] });

/** The labels of a saved entity's root key. */
export const keyOf = (definition) => definition.root?.key ?? definition.key ?? [];

/** A key mapping's order of columns, if that is an order of this key. Otherwise none, which stands for the key's own order. */
export function idOrderFor({ keys }, key) {
  const sameColumns = keys.length === key.length && keys.every((label) => key.includes(label));
  return sameColumns ? keys : [];
}

/** Every level with its parent and depth, each parent before its children. */
export function levelsOf(level, parent = null, depth = 0) {
  return [{ level, parent, depth }, ...(level.children ?? []).flatMap((child) => levelsOf(child, level, depth + 1))];
}

/** Writes out what a level may leave out, so that a form can edit it. With an empty key, it has the one that describe proposes. */
export function levelWithDefaults(level) {
  const children = (level.children ?? []).map(levelWithDefaults);
  return { name: 'root', cardinality: 'MANY', query: '', key: [], parentLink: [], orderBy: [], fields: {}, ...level, children };
}

/** Writes out what a definition may leave out, so that a form can edit it. */
export function withDefaults(definition) {
  const filled = { name: '', options: {}, fields: {}, staticFields: {}, snapshotOnly: false, writeStrategy: 'UPSERT', ...definition };
  const keyMapping = { separator: '::', valueRendering: 'TRIMMED', keys: [], ...definition.target?.keyMapping };
  filled.target = { ...definition.target, keyMapping };
  if (definition.root) {
    filled.root = levelWithDefaults(definition.root);
    filled.untrackedTables ??= [];
    filled.refreshAllOn ??= [];
  }
  return filled;
}

const quoted = (name) => `"${name.replaceAll('"', '""')}"`;

/** A table's name as a statement spells it. Every database takes double quotes. */
export const spellTable = ({ schema, name }) => (schema ? `${quoted(schema)}.${quoted(name)}` : quoted(name));

const NAME_PART = /"((?:[^"]|"")*)"|\[((?:[^\]]|\]\])*)\]|([^.]+)/g;

/** The schema and name of a table, as spellTable or the server has spelled it. The server quotes all that it must. */
export function readTable(spelled = '') {
  const unquoted = ([, inQuotes, inBrackets, bare]) => inQuotes?.replaceAll('""', '"') ?? inBrackets?.replaceAll(']]', ']') ?? bare;
  const [name = '', schema = ''] = [...spelled.matchAll(NAME_PART)].map(unquoted).reverse();
  return { schema, name };
}
