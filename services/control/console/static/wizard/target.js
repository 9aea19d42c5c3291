// The fourth step: the destination, its fields, the document key and a preview.

import { h } from '../lib/dom.js';
import { resource } from '../lib/remote.js';
import { destinationFields, newDestination } from '../mapping/destination.js';
import { addFieldButton, fieldTable, targetFields, targetTables } from '../mapping/fields.js';
import { autoMap } from '../mapping/rows.js';
import { connector, holdsDocuments, holdsTables } from '../pipeline/connectors.js';
import { button, field, input, select } from '../ui/controls.js';
import { refusal } from '../ui/feedback.js';
import { padded, panel } from '../ui/layout.js';
import { previewer } from './preview.js';

const SEPARATORS = ['::', '-', '_', '/', ['', 'None']];
const RENDERINGS = [['TRIMMED', 'Trimmed text'], ['GS1', 'GS1'], ['GS1_DROP_NULLS', 'GS1, without NULLs']];

export function idPattern({ destination, mapping }) {
  const { prefix, suffix, separator, keys } = destination.keyMapping;
  const ordered = keys.map((id) => mapping.rows.find((row) => String(row.id) === String(id))?.name);
  const labels = ordered.length === mapping.key.length && ordered.every((label) => mapping.key.includes(label)) ? ordered : mapping.key;
  return [prefix, ...labels.map((label) => `{${label}}`), suffix].filter(Boolean).join(separator);
}

function documentKeyCard({ draft, target }, example) {
  const { keyMapping } = draft.destination;
  return panel({ title: 'Document key' }, padded(
    h('.fields.thirds',
      field('Prefix', input(keyMapping, 'prefix', { placeholder: 'None' })),
      field('Separator', select(keyMapping, 'separator', SEPARATORS)),
      field('Suffix', input(keyMapping, 'suffix', { placeholder: 'None' }))),
    target.type === 'couchbase' && field('Value rendering', select(keyMapping, 'valueRendering', RENDERINGS)),
    h('div',
      h('div', h('span.muted', 'Pattern '), h('code', idPattern(draft))),
      h('div', h('span.muted', 'Example id '), example ? h('code', example) : h('span.muted', 'appears after a preview')))));
}

export function targetStep(wizard) {
  const { draft, pipeline, target, saved } = wizard;
  const { destination, mapping } = draft;
  const preview = previewer(wizard);
  let tables, fields, fieldsOf;

  function enter() {
    if (!saved) destination.collection ||= newDestination(target, draft.name).collection;
    if (holdsTables(target)) tables = resource(() => targetTables(pipeline));
  }

  // The columns of the chosen table, read again whenever another is chosen.
  function fixedFields() {
    const place = JSON.stringify([destination.scope, destination.collection, destination.documentColumn, tables?.data?.length]);
    if (place !== fieldsOf) [fieldsOf, fields] = [place, resource(() => targetFields(pipeline, tables?.data, destination))];
    return fields.data;
  }

  function view() {
    const known = fixedFields();
    const place = panel({ title: 'Destination', actions: h('span.muted', connector(target)) },
      padded(destinationFields(target, destination, { tables: tables?.data }), refusal(tables?.error ?? fields.error)));
    return [
      holdsDocuments(target) ? h('.halves.even', place, documentKeyCard(wizard, preview.exampleId())) : place,
      panel({ title: 'Fields', actions: [button('Auto-map by name', () => autoMap(mapping.rows, known)), addFieldButton(mapping)] }, fieldTable(mapping, { target, fields: known })),
      preview.view(),
    ];
  }

  function blocker() {
    if (!destination.collection && target.type !== 'couchbase') return 'Choose the destination.';
    const unnamed = mapping.rows.some((row) => row.on && !row.field) || mapping.statics.some(({ name }) => !name);
    if (unnamed) return 'Give every field a name.';
    return mapping.rows.some((row) => !row.on && mapping.key.includes(row.name)) && 'Map every column of the key.';
  }

  return { view, enter, blocker };
}
