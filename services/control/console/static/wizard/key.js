// The second step: the root key, and which tables are tracked.

import { h } from '../lib/dom.js';
import { tableName } from '../lib/format.js';
import { button, tick, toggled } from '../ui/controls.js';
import { badge, banner, empty, issueList } from '../ui/feedback.js';
import { padded, panel, table } from '../ui/layout.js';
import { TABLE_COLUMNS, provenance } from './findings.js';

/** Marks tables, given by their reports, as tracked or not, and describes again. */
export function setTracked({ definition, description }, reports, tracked) {
  const untracked = description.data.tables.filter((report) => (reports.includes(report) ? !tracked : report.listedUntracked));
  definition.untrackedTables = untracked.map((report) => tableName(report.name));
  // The switch moves at once, and the answer confirms it.
  reports.forEach((report) => {
    Object.assign(report, { tracked, listedUntracked: !tracked });
  });
  return description.run();
}

/** Says of tables, given by their reports, whether a change in them refreshes every document, and describes again. */
export function setRefreshesAll({ definition, description }, reports, refreshesAll) {
  reports.forEach((report) => {
    report.refreshesAll = refreshesAll;
  });
  definition.refreshAllOn = description.data.tables.filter((report) => report.refreshesAll).map((report) => tableName(report.name));
  return description.run();
}

export const givesRootKey = (report) => report.roles.includes('ROOT_KEY_SOURCE');

export function keyStep(wizard) {
  const { definition, description } = wizard;
  const { root } = definition;

  function keyPanel() {
    const { columns, key: described } = description.reportOf(root);
    const key = root.key.length > 0 ? root.key : described;
    const tableOf = (column) => column?.sources?.[0] && tableName(column.sources[0].table);
    const rootTable = tableOf(columns.find((column) => column.name === key[0]));
    const obstacle = (column) => {
      if (!definition.options.strictRules) return false;
      if (!column.plain) return 'An expression';
      return rootTable && tableOf(column) !== rootTable && 'Of a joined table';
    };
    const set = (name, on) => {
      root.key = toggled(
        key.filter((label) => columns.some((column) => column.name === label)),
        name,
        on,
      );
      return description.run();
    };
    const unique = description.checkedUniqueness && !description.busy && description.errors().length === 0;
    return panel(
      {
        title: 'Root key',
        about: root.key.length > 0 || key.length === 0 ? 'It names the document.' : 'Proposed: the columns that identify a row.',
        actions: button('Check uniqueness', () => description.run({ checkKeyUniqueness: true }), { disabled: key.length === 0 }),
      },
      table(
        [
          {
            title: 'Key',
            class: 'tight',
            cell: (column) =>
              tick(`Key ${column.name}`, key.includes(column.name), (on) => set(column.name, on), {
                disabled: Boolean(obstacle(column)) && !key.includes(column.name),
              }),
          },
          { title: 'Column', class: 'prose', cell: (column) => [h('.label', column.name), h('.help', provenance(column))] },
          {
            label: 'Type or obstacle',
            class: 'figure',
            cell: (column) => (obstacle(column) ? h('.help', obstacle(column)) : h('code.muted', column.dataType)),
          },
        ],
        columns,
        (column) => ({ class: obstacle(column) && 'off' }),
      ),
      unique && h('.ruled', padded(banner('ok', 'The key is unique', 'The source found no two different rows with one key.'))),
    );
  }

  function tablesPanel() {
    const tables = description.data?.tables ?? [];
    const tracked = (report) => {
      if (givesRootKey(report) && report.tracked) return badge('Always');
      if (!report.tracked && !report.listedUntracked) return badge('As its view');
      return tick(`Track ${tableName(report.name)}`, report.tracked, (on) => setTracked(wizard, [report], on));
    };
    const refreshes = (report) =>
      (report.tracked || report.refreshesAll) &&
      tick(`Refresh all on ${tableName(report.name)}`, report.refreshesAll, (on) => setRefreshesAll(wizard, [report], on));
    const choices = [
      { title: 'Tracked', class: 'tight', cell: tracked },
      { title: 'Refresh all', class: 'tight', cell: refreshes },
    ];
    return panel(
      {
        title: 'Tracked tables',
        about: 'An untracked table is read, but its changes rewrite nothing. With Refresh all, a change has every document read again.',
      },
      tables.length > 0
        ? table([...TABLE_COLUMNS, ...choices], tables, (report) => ({ key: tableName(report.name) }))
        : empty('table', 'No tables yet', 'They are listed once the key is right.'),
    );
  }

  return {
    view: () => [
      description.errors().length > 0 && h('.panel', padded(issueList(description.errors()))),
      h('.with-key', keyPanel(), tablesPanel()),
    ],
    blocker: () => description.errors().length > 0 && 'Errors block the next step.',
  };
}
