// What Describe found: the columns, the tables and the issues, and the verdict in short.

import { h } from '../lib/dom.js';
import { tableName, words } from '../lib/format.js';
import { tabs } from '../ui/controls.js';
import { badge, banner, empty, issueList } from '../ui/feedback.js';
import { padded, table } from '../ui/layout.js';

const VERDICTS = {
  CDC: ['ok', 'CDC supported', 'Changes of every tracked table reach the documents.'],
  SNAPSHOT_ONLY: ['warning', 'Snapshot only', 'The statement cannot follow its changes. Only a full copy refreshes its documents.'],
  REJECTED: ['error', 'Rejected', 'Errors block the entity in every mode.'],
};

const CAPTURES = {
  ENABLED: ['Enabled', 'ok'],
  NOT_ENABLED: ['Not enabled yet'],
  COLUMNS_MISSING: ['Columns missing', 'warning'],
  NOT_CAPTURABLE: ['Not capturable', 'warning'],
  THROUGH_TABLES: ['Through its tables', 'ok'],
};

/** CDC, SNAPSHOT_ONLY, REJECTED, or nothing before the first answer. */
export const verdictOf = (description) => (description.errors().length > 0 ? 'REJECTED' : description.data?.verdict.mode);

export function verdictCard(description) {
  const verdict = VERDICTS[verdictOf(description)];
  if (!verdict) return banner('info', 'Not described yet', "Describe reads the source's catalog. It does not run the statement.");
  return description.isStale() && !description.busy
    ? banner('info', 'Changed since Describe', `It was: ${verdict[1]}.`)
    : banner(...verdict);
}

export const provenance = (column) => column.sources?.map((source) => `${source.table.name}.${source.column}`).join(', ');

export const TABLE_COLUMNS = [
  {
    title: 'Table',
    class: 'prose',
    cell: (report) => [
      h('.label', tableName(report.name)),
      h('.help', report.key?.length > 0 ? `Key ${report.key.join(', ')}` : report.view ? 'A view' : 'No primary key'),
      report.refreshesAll && h('.help', 'Refreshes every document'),
    ],
  },
  { title: 'Role', cell: (report) => [report.roles.map(words).join(', '), h('.help', `In ${report.levels.join(', ')}`)] },
  { title: 'Capture', class: 'tight', cell: (report) => badge(...CAPTURES[report.capture]) },
];

const RESULT_COLUMNS = [
  {
    title: 'Column',
    class: 'prose',
    cell: (column) =>
      h(
        '.row.wrap',
        h('span.label', column.name),
        column.isPK && badge('Key', 'info'),
        column.added && badge('Added'),
        column.personalData && badge('Personal data', 'warning'),
      ),
  },
  { title: 'Type', cell: (column) => [h('code', column.dataType), column.dataType && column.isNullable && h('span.muted', ' nullable')] },
  {
    title: 'From',
    class: 'prose',
    cell: (column) =>
      h(
        'span.muted',
        column.plain ? provenance(column) : column.dataType && ['An expression', provenance(column) && ` of ${provenance(column)}`],
      ),
  },
];

/** shown holds the chosen level and tab, and reveal goes to an issue's place. */
export function findings({ description }, shown, reveal) {
  const columns = description.reportOf(shown.level)?.columns ?? [];
  const tables = description.data?.tables ?? [];
  const { issues } = description;
  const place = (issue) =>
    issue.location
      ? h(
          'button.link',
          { type: 'button', onclick: () => reveal(issue) },
          `${issue.level}, line ${issue.location.line}, column ${issue.location.column}`,
        )
      : h('span.muted', issue.level);
  const waiting = (what) =>
    empty(
      'code',
      `No ${what} yet`,
      issues.length > 0 ? 'Mend the errors, and describe again.' : 'Write one SELECT, and select Describe.',
    );
  const content = {
    columns: () => (columns.length > 0 ? table(RESULT_COLUMNS, columns) : waiting('columns')),
    tables: () => (tables.length > 0 ? table(TABLE_COLUMNS, tables) : waiting('tables')),
    issues: () => (issues.length > 0 ? padded(issueList(issues, place)) : empty('ok', 'No issues')),
  };
  return h(
    '.panel',
    tabs(
      'Description',
      shown.tab,
      (tab) => {
        shown.tab = tab;
      },
      [
        { value: 'columns', label: 'Columns', count: columns.length },
        { value: 'tables', label: 'Tables', count: tables.length },
        { value: 'issues', label: 'Issues', count: issues.length, tone: description.errors().length > 0 ? 'error' : 'warning' },
      ],
    ),
    h('div', { role: 'tabpanel' }, content[shown.tab]()),
  );
}
