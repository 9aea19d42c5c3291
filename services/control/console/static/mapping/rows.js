// The rows of the mapping table. Each shows one column of the source, and reads and writes its entry in a definition's fields.

/** What a document target calls the values of a family, or nothing if they vary. */
export function jsonType(family) {
  if (['boolean', 'array', 'object'].includes(family)) return family;
  if (['integer', 'decimal', 'float'].includes(family)) return 'number';
  return ['json', 'dynamic', undefined].includes(family) ? '' : 'string';
}

/** The column that stands for a child level in its parent. */
function containerOf(child) {
  const single = child.value ? 'dynamic' : 'object';
  const family = child.cardinality === 'ONE' ? single : 'array';
  return { name: child.path || child.name, dataType: family === 'dynamic' ? 'value' : family, family };
}

/** All that a level can map: its columns, and then its child levels. */
export const mappable = (root, columns) => [...columns, ...root.children.map(containerOf)];

/** Whether a name matches a pattern, as on the server: in any case, with * for any text and ? for one character. */
function matches(pattern, name) {
  const escaped = pattern.replace(/[\\^$.+()[\]{}|]/g, '\\$&');
  return new RegExp(`^${escaped.replace(/\*+/g, '.*').replaceAll('?', '.')}$`, 'isu').test(name);
}

/** Whether a feed's columnFilter leaves a column out. It never leaves out a key column. */
function isFiltered({ columnFilter, key }, name) {
  if (!columnFilter || key?.includes(name)) return false;
  const anyMatches = (patterns) => patterns?.some((pattern) => matches(pattern, name));
  const included = !columnFilter.include?.length || anyMatches(columnFilter.include);
  return !included || Boolean(anyMatches(columnFilter.exclude));
}

/**
 * A column with on (whether it is written), field (its name in the target) and fieldType (if one is chosen).
 * A column that is filtered cannot be turned on.
 */
export function rowOf(definition, column) {
  // A column may have any name, also one that every object inherits.
  const entry = () => (Object.hasOwn(definition.fields, column.name) ? definition.fields[column.name] : {});
  const change = (settings) => {
    definition.fields = { ...definition.fields, [column.name]: { ...entry(), ...settings } };
  };
  return {
    ...column,
    get filtered() {
      return isFiltered(definition, column.name);
    },
    get on() {
      return !entry().drop && !this.filtered;
    },
    set on(on) {
      change({ drop: !on });
    },
    get field() {
      return entry().name ?? column.name;
    },
    set field(name) {
      change({ name });
    },
    get fieldType() {
      return entry().type ?? '';
    },
    set fieldType(type) {
      change({ type });
    },
  };
}

/** The entries of a definition's fields that are about these labels. */
export const fieldsFor = (definition, labels) =>
  Object.fromEntries(Object.entries(definition.fields).filter(([label]) => labels.includes(label)));

/** Gives the entries of a definition's fields, each under its label's present spelling. The server ignores a label's case too. */
export function respelledFields(definition, labels) {
  const inOtherCase = (name) => labels.find((label) => label.toLowerCase() === name.toLowerCase());
  const spelling = (name) => (labels.includes(name) ? name : (inOtherCase(name) ?? name));
  return Object.fromEntries(Object.entries(definition.fields).map(([name, entry]) => [spelling(name), entry]));
}

const folded = (name) => name.toLowerCase().replace(/[_\s]/g, '');

export const fieldNamed = (fields, name) =>
  fields.find((field) => field.name === name) ?? fields.find((field) => folded(field.name) === folded(name));

/** Maps each column to the field of its name. fields are a table's columns; without them, any field can be made. */
export function autoMap(rows, fields) {
  for (const row of rows) {
    const field = fields ? fieldNamed(fields, row.name) : row;
    Object.assign(row, { on: Boolean(field) && !row.lost, field: field?.name ?? row.name });
  }
}
