// What a child level's rows become: objects or values, how many are kept, and the names of their fields.

import { h } from '../lib/dom.js';
import { jsonType, mappable, respelledFields, rowOf } from '../mapping/rows.js';
import { button, checkbox, field, input, select, tick } from '../ui/controls.js';

function limitField(level, describe) {
  if (level.cardinality === 'ONE') {
    const takeFirst = (on) => {
      level.limit = on ? 1 : undefined;
      describe();
    };
    return checkbox('Take the first row', Boolean(level.limit), takeFirst, { help: 'Otherwise a second row is a data error.' });
  }
  const changed = (text) => {
    level.limit = text === '' ? undefined : Number(text);
  };
  return field('Most items', input({ text: level.limit }, 'text', { type: 'number', min: 1, step: 1, placeholder: 'All', changed }));
}

function fieldRow(level, row) {
  const canBeText = !['string', 'array', 'object'].includes(jsonType(row.family));
  const setText = (on) => {
    row.fieldType = on ? 'string' : '';
  };
  const setOn = (on) => {
    row.on = on;
  };
  return h(
    '.stack.close',
    { key: row.name },
    h(
      '.row.wrap',
      !level.value && tick(`Write ${row.name}`, row.on, setOn),
      h('code', row.name),
      row.on && canBeText && checkbox('As text', row.fieldType === 'string', setText),
    ),
    !level.value && row.on && input(row, 'field', { 'aria-label': `Name of ${row.name}` }),
  );
}

// An entry for a label that the statement has lost is an error. It stays until it is removed, as the label may come back.
function lostRow(level, label, describe) {
  const forget = () => {
    level.fields = Object.fromEntries(Object.entries(level.fields).filter(([name]) => name !== label));
    return describe();
  };
  const note = h('span.muted', `${label} is not selected`);
  return h('.row.wrap', { key: label }, note, button(`Forget ${label}`, forget, { kind: 'quiet' }));
}

export function shapeFields(level, columns, describe) {
  const all = mappable(level, columns);
  const labels = all.map((column) => column.name);
  const isValue = (name) => name.toLowerCase() === level.value?.toLowerCase();
  const chooseValue = () => {
    level.fields = Object.fromEntries(Object.entries(level.fields).filter(([name, entry]) => !(isValue(name) && entry.drop)));
    describe();
  };
  level.fields = respelledFields(level, labels);
  const choices = [['', 'An object'], ...columns.map(({ name }) => [name, `The value of ${name}`])];
  return [
    (level.children.length === 0 || level.value) && field('Each row is', select(level, 'value', choices, { changed: chooseValue })),
    limitField(level, describe),
    h(
      'fieldset',
      h('legend.label', 'Fields'),
      h(
        '.stack.close',
        all.filter(({ name }) => !level.value || isValue(name)).map((column) => fieldRow(level, rowOf(level, column))),
        Object.keys(level.fields)
          .filter((label) => !labels.includes(label))
          .map((label) => lostRow(level, label, describe)),
      ),
    ),
  ];
}
