// A child level's place in the document: its field, its link to the parent, its key and its order.

import { h } from '../lib/dom.js';
import { button, checkbox, field, input, segments, select, toggled } from '../ui/controls.js';
import { icon } from '../ui/icons.js';
import { padded, panel } from '../ui/layout.js';
import { shapeFields } from './shape.js';

const CARDINALITIES = [
  { value: 'MANY', label: 'Array' },
  { value: 'ONE', label: 'Object' },
];

function linkFields(level, parentKey, parentLabels, labels, describe) {
  // A saved link may name columns outside the parent's key.
  const parentColumns = [...new Set([...parentKey, ...level.parentLink.map((link) => link.parentColumn)])];
  const others = parentLabels.filter((label) => !parentColumns.includes(label));
  // A link to another column takes the place of the link to the key.
  const linkTo = (parentColumn) => {
    const kept = level.parentLink.filter((link) => !parentKey.includes(link.parentColumn));
    level.parentLink = [...kept, { parentColumn, childColumn: labels.includes(parentColumn) ? parentColumn : labels[0] }];
    level.key = [];
    describe();
  };
  return h(
    'fieldset',
    h('legend.label', 'Parent link'),
    h(
      '.stack.close',
      parentColumns.map((parentColumn) => {
        const link = { parentColumn, ...level.parentLink.find((known) => known.parentColumn === parentColumn) };
        const changed = () => {
          const links = [...level.parentLink.filter((other) => other.parentColumn !== parentColumn), link].filter(
            (each) => each.childColumn,
          );
          level.parentLink = parentColumns.flatMap((name) => links.filter((each) => each.parentColumn === name));
          level.key = [];
          describe();
        };
        return h(
          '.pair',
          select(link, 'childColumn', [['', 'Choose'], ...labels], { 'aria-label': `Column that equals ${parentColumn}`, changed }),
          icon('arrow'),
          h('code', parentColumn),
        );
      }),
      others.length > 0 &&
        select({}, 'column', [['', 'Link to another column'], ...others], { 'aria-label': 'Link to another column', changed: linkTo }),
    ),
  );
}

function keyFields(level, report, labels, describe) {
  const linked = level.parentLink.map((link) => link.childColumn);
  const key = level.key.length > 0 ? level.key : report.key;
  const set = (label, on) => {
    level.key = toggled([...new Set([...linked, ...key])], label, on);
    describe();
  };
  return h(
    'fieldset',
    h('legend.label', 'Item key'),
    h(
      '.checks',
      labels.filter((label) => !linked.includes(label)).map((label) => checkbox(label, key.includes(label), (on) => set(label, on))),
    ),
    key.length === 0 && h('p.help', "None is needed. Items are told apart by their table's key, or else every row is an item."),
  );
}

function orderFields(level, labels, describe) {
  const changed = (i, term) => () => {
    level.orderBy = level.orderBy.toSpliced(i, 1, term).filter(({ column }) => column);
    describe();
  };
  return h(
    'fieldset',
    h('legend.label', 'Order by'),
    h(
      '.stack.close',
      [...level.orderBy, { column: '' }].map((saved, i) => {
        const term = { ...saved };
        return h(
          '.row',
          select(term, 'column', [['', i === 0 ? 'Its ORDER BY, or the key' : 'Then the item key'], ...labels], {
            'aria-label': `Order by, term ${i + 1}`,
            changed: changed(i, term),
          }),
          term.column && checkbox('Descending', term.descending, (descending) => changed(i, { ...term, descending })()),
        );
      }),
    ),
  );
}

export function levelSettings(description, level, parent, { describe, addChild, remove }) {
  const report = description.reportOf(level);
  const labels = report?.columns.map((column) => column.name) ?? [];
  const parentKey = parent.key.length > 0 ? parent.key : (description.reportOf(parent)?.key ?? []);
  const parentLabels = description.reportOf(parent)?.columns.map((column) => column.name) ?? [];
  const setCardinality = (cardinality) => {
    if (cardinality === level.cardinality) return;
    Object.assign(level, { cardinality, key: [], orderBy: level.limit ? level.orderBy : [], limit: level.limit && 1 });
    if (level.query) describe();
  };
  return panel(
    { title: 'Child level', actions: button('Remove', remove, { kind: 'quiet' }) },
    padded(
      h('.pair.plain', field('Level name', input(level, 'name')), field('Field', input(level, 'path', { placeholder: level.name }))),
      h(
        '.row',
        segments('Shape', level.cardinality, setCardinality, CARDINALITIES),
        checkbox('Omit if empty', level.emptyArray === 'OMIT', (omit) => {
          level.emptyArray = omit ? 'OMIT' : '';
        }),
      ),
      labels.length === 0
        ? h('p.muted', `Select the columns that link each row to ${parentKey.join(', ') || 'an item'} of ${parent.name}, and describe.`)
        : [
            linkFields(level, parentKey, parentLabels, labels, describe),
            level.cardinality === 'MANY' && keyFields(level, report, labels, describe),
            (level.cardinality === 'MANY' || Boolean(level.limit)) && orderFields(level, labels, describe),
            shapeFields(level, report.columns, describe),
            button('Add a level below', addChild, { icon: 'plus', disabled: Boolean(level.value) }),
          ],
    ),
  );
}
