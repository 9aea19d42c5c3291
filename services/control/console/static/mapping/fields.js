// The table that maps the source's columns to the target's fields.

import { get, of } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { holdsDocuments, holdsTables, targetOf } from '../pipeline/connectors.js';
import { input, select, tick } from '../ui/controls.js';
import { badge } from '../ui/feedback.js';
import { icon } from '../ui/icons.js';
import { tableHead, tableRow } from '../ui/layout.js';
import { readTable } from './definition.js';
import { fieldNamed, jsonType } from './rows.js';

/** The tables of a SQL target. */
export const targetTables = (pipeline) => get(`${of(pipeline)}/agents/target/discovery/tables`);

/** The columns of the destination, or null where it has none yet or takes any field. */
export async function targetFields(pipeline, tables, { table: spelled, documentColumn }) {
  const { schema, name } = readTable(spelled);
  const exists = tables?.some((table) => table.name === name && table.schema === schema);
  if (!holdsTables(targetOf(pipeline)) || documentColumn || !exists) return null;
  return (await get(`${of(pipeline)}/agents/target/discovery/columns`, { tableschema: schema, tablename: name })).columns;
}

function typeCell(row, target, fields) {
  if (fields) return h('code.muted', fields.find((field) => field.name === row.field)?.dataType);
  if (!holdsDocuments(target)) {
    return input(row, 'fieldType', { class: 'mono', 'aria-label': `Type of ${row.field}`, placeholder: 'Default' });
  }
  const usual = jsonType(row.family);
  if (['string', 'array', 'object'].includes(usual)) return h('span.muted', usual);
  return select(row, 'fieldType', [['', usual || 'as it is'], 'string'], { 'aria-label': `Type of ${row.field}` });
}

/**
 * fields are the columns of a target table, if it has fixed ones. With setKey the key can be changed.
 * noteOf gives a row's {tone, text}. statics is the editor of the static fields, if they are shown.
 */
export function fieldTable(rows, { key, statics, target, fields, setKey, noteOf }) {
  const isKey = (row) => key.includes(row.name);
  const isFixedKey = (row) => !setKey && isKey(row) && row.on;
  const setOn = (row, on) => {
    row.on = on;
    if (on && fields) row.field = fieldNamed(fields, row.field)?.name ?? row.field;
    if (!on && isKey(row)) setKey?.(row, false);
  };
  const fieldCell = (row) => {
    const props = { 'aria-label': `Field of ${row.name}` };
    return fields
      ? select(
          row,
          'field',
          fields.map((field) => field.name),
          props,
        )
      : input(row, 'field', props);
  };
  const columns = [
    {
      label: 'Mapped',
      class: 'tight',
      cell: (row) => tick(`Map ${row.name}`, row.on, (on) => setOn(row, on), { disabled: row.filtered || isFixedKey(row) }),
    },
    {
      title: 'Source column',
      class: 'prose',
      cell: (row) => {
        const note = noteOf?.(row);
        return [
          h('.row', h('span.label', row.name), !setKey && isKey(row) && badge('Key', 'info')),
          note && h('.help.toned', { class: note.tone }, note.text),
        ];
      },
    },
    { title: 'Type', cell: (row) => h('code.muted', row.dataType) },
    setKey && { title: 'Key', class: 'tight', cell: (row) => tick(`Key ${row.name}`, isKey(row), (on) => setKey(row, on)) },
    { label: 'Maps to', class: 'tight', cell: (row) => row.on && h('.row.toned', { class: noteOf?.(row)?.tone ?? 'ok' }, icon('arrow')) },
    { title: 'Target field', cell: (row) => (row.on ? fieldCell(row) : 'Not written') },
    { title: 'Written as', cell: (row) => row.on && typeCell(row, target, fields) },
  ];
  return h(
    '.scroll',
    h(
      'table',
      tableHead(columns),
      h(
        'tbody',
        rows.map((row) => tableRow(columns, row, { key: row.name, class: noteOf?.(row)?.tone ?? (!row.on && 'off') })),
      ),
      h('tbody', statics?.rows(setKey ? 3 : 2)),
    ),
  );
}
