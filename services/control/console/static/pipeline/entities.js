// A pipeline's entities, by group and state.

import { entityMenu, pause, runButton } from '../entity/commands.js';
import { ratesOf } from '../entity/history.js';
import { startSync } from '../entity/start.js';
import { STANDINGS, isStopped, isUnknown, kindOf, lagText, standingOf, stateBadge } from '../entity/state.js';
import { h } from '../lib/dom.js';
import { number, sentence } from '../lib/format.js';
import { entityAddress, param, pipelineAddress, setParams } from '../lib/router.js';
import { isManager } from '../lib/session.js';
import { button, linkButton, searchBox, segments } from '../ui/controls.js';
import { badge, empty, toneOf } from '../ui/feedback.js';
import { tableHead, tableRow } from '../ui/layout.js';
import { menuButton } from '../ui/overlays.js';
import { isConnected, sourceOf } from './connectors.js';

// How many entities are drawn at once. The filters and a group's commands cover them all.
const PAGE = 100;

function nameCell(status) {
  return [
    h('a.title', { href: entityAddress(status) }, status.name),
    status.error && h('.help.toned', { class: toneOf(status.error) }, sentence(status.error.message)),
  ];
}

const whileActive = (figure) => (status) => (isStopped(status) || isUnknown(status) ? h('span.muted', '–') : figure(status));

function columnsOf(pipeline, reload) {
  return [
    { title: 'Entity', class: 'prose', cell: nameCell },
    { title: 'Kind', class: 'tight', cell: (status) => h('span.muted', kindOf(status)) },
    { title: 'State', class: 'tight', cell: (status) => h('.row', stateBadge(status), status.resyncDue && badge('Resync due', 'warning')) },
    { title: 'Lag', class: 'figure', cell: (status) => lagText(status) },
    { title: 'Documents/s', class: 'figure', cell: whileActive((status) => number(ratesOf(status).documents)) },
    { title: 'Written', class: 'figure', cell: (status) => number(status.counters.written) },
    isManager() && {
      label: 'Actions',
      class: 'tight',
      cell: (status) => h('.actions', runButton(pipeline, status, reload), !pipeline.maintenance && entityMenu(pipeline, status, reload)),
    },
  ].filter(Boolean);
}

function groupRow(pipeline, name, members, span, reload) {
  const stopped = members.filter(isStopped);
  const running = members.filter((status) => !isStopped(status));
  return h(
    'tr.group',
    h(
      'th',
      { colspan: span, scope: 'rowgroup' },
      h(
        '.row',
        name || 'Default group',
        h('span.count', members.length),
        h('.grow'),
        isManager() &&
          !pipeline.maintenance &&
          menuButton(`Options of the group ${name || 'Default'}`, [
            { label: `Start ${stopped.length} paused`, disabled: stopped.length === 0, run: () => startSync(pipeline, stopped, reload) },
            { label: `Pause ${running.length} started`, disabled: running.length === 0, run: () => pause(running, reload) },
          ]),
      ),
    ),
  );
}

function nothingYet(pipeline) {
  if (!isConnected(pipeline)) {
    return empty(
      'database',
      'Connect a source and a target first',
      'Entities read from the one and write to the other.',
      linkButton('Go to the connections', pipelineAddress(pipeline, '/connections')),
    );
  }
  return empty(
    'table',
    'No entities yet',
    'An entity keeps the rows of a table, or the documents of a query, up to date in the target.',
    isManager() &&
      !pipeline.maintenance && [
        sourceOf(pipeline).entityTypes.includes('Query') &&
          linkButton('From SQL query', pipelineAddress(pipeline, '/add-query'), { icon: 'code' }),
        linkButton('From tables', pipelineAddress(pipeline, '/add-tables'), { icon: 'table' }),
      ],
  );
}

function pager(page, total) {
  const turn = (label, to, disabled) => button(label, () => setParams({ page: to > 0 ? to + 1 : '' }), { disabled });
  const last = Math.min((page + 1) * PAGE, total);
  return h(
    'nav.toolbar',
    { 'aria-label': 'Pages of entities' },
    h('span.muted', `${number(page * PAGE + 1)} to ${number(last)} of ${number(total)}`),
    h('.grow'),
    turn('Previous', page - 1, page === 0),
    turn('Next', page + 1, last === total),
  );
}

export function entitiesTab(reload) {
  return (pipeline, statuses) => {
    if (statuses.length === 0) return h('.panel', nothingYet(pipeline));
    const standing = param('state');
    const text = param('find');
    const found = statuses.filter((status) => status.name.toLowerCase().includes(text.toLowerCase()));
    const inStanding = (wanted) => found.filter((status) => !wanted || standingOf(status) === wanted);
    const groups = [...Map.groupBy(inStanding(standing), (status) => status.group ?? '')].sort(([a], [b]) => a.localeCompare(b));
    const matching = groups.flatMap(([, members]) => members);
    const page = Math.max(0, Math.min(Number.parseInt(param('page'), 10) || 1, Math.ceil(matching.length / PAGE)) - 1);
    const onPage = new Set(matching.slice(page * PAGE, (page + 1) * PAGE));
    const drawn = (members) => members.filter((status) => onPage.has(status));
    const columns = columnsOf(pipeline, reload);
    return [
      h(
        '.toolbar',
        segments(
          'State',
          standing,
          (state) => setParams({ state, page: '' }),
          [{ value: '', label: 'All' }, ...STANDINGS].map((item) => ({ ...item, count: inStanding(item.value).length })),
        ),
        h('.grow'),
        searchBox('Find an entity', text, (find) => setParams({ find, page: '' })),
      ),
      h(
        '.panel',
        groups.length === 0
          ? empty('search', 'No entity matches', 'Widen the filter to see more.')
          : h(
              '.scroll',
              h(
                'table',
                tableHead(columns),
                groups
                  .filter(([, members]) => drawn(members).length > 0)
                  .map(([name, members]) =>
                    h(
                      'tbody',
                      groupRow(pipeline, name, members, columns.length, reload),
                      drawn(members).map((status) => tableRow(columns, status, { key: status.entityId })),
                    ),
                  ),
              ),
            ),
      ),
      matching.length > PAGE && pager(page, matching.length),
    ];
  };
}
