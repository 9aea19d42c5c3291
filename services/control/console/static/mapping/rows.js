// A mapping has a row for each column of the source: the column, whether it is
// on, and the field that it feeds, with fieldType if one is chosen.

import { holdsDocuments } from '../pipeline/connectors.js';

/** What a document target calls the values of a family, or nothing if they vary. */
export function jsonType(family) {
  if (['boolean', 'array', 'object'].includes(family)) return family;
  if (['integer', 'decimal', 'float'].includes(family)) return 'number';
  return ['json', 'dynamic', undefined].includes(family) ? '' : 'string';
}

const rowOf = (column, on) => ({ ...column, on, field: column.name, fieldType: '' });

/** All that a root level can map: its columns, and then its child levels. */
export const mappable = (root) => [...root.columns, ...(root.children ?? []).map((child) => child.container)];

/** Reads the rows and the static fields of a saved entity. */
export function readMapping(target, { agentEntities: [source, side] }) {
  const [{ sourceColumnIds, targetColumnIds }] = side.entityType.columnsMappingMatrix;
  const fields = new Map((side.columns ?? []).map((column) => [String(column.id), column]));
  const fed = new Map((sourceColumnIds ?? []).map((id, i) => [String(id), fields.get(String(targetColumnIds[i]))]));
  const rows = (source.model ? mappable(source.model.root) : source.columns).map((column) => {
    const field = fed.get(String(column.id));
    if (!field) return rowOf(column, false);
    const usual = holdsDocuments(target) && field.dataType === jsonType(column.family);
    return { ...rowOf(column, true), field: field.name, fieldType: usual ? '' : field.dataType };
  });
  return { rows, statics: [...fields.values()].filter((column) => column.isTechnicalField) };
}

/** Gives the rows of these columns, with the choices that were made for columns of the same names. */
export function carryOver(rows, columns, newOnesOn) {
  return columns.map((column) => {
    const was = rows.find((row) => row.name === column.name);
    return was ? { ...column, on: was.on, field: was.field, fieldType: was.fieldType } : rowOf(column, newOnesOn);
  });
}

const folded = (name) => name.toLowerCase().replace(/[_\s]/g, '');

export const fieldNamed = (fields, name) => fields.find((field) => field.name === name) ?? fields.find((field) => folded(field.name) === folded(name));

/** Maps each column to the field of its name. fields are a table's columns; without them, any field can be made. */
export function autoMap(rows, fields) {
  for (const row of rows) {
    const field = fields ? fieldNamed(fields, row.name) : row;
    Object.assign(row, { on: Boolean(field) && !row.lost, field: field?.name ?? row.name });
  }
}
