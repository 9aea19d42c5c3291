// The third step: the verdict, its reasons, and the choices that follow Snapshot only.

import { h } from '../lib/dom.js';
import { tableName } from '../lib/format.js';
import { resource } from '../lib/remote.js';
import { sourceOf } from '../pipeline/connectors.js';
import { copyButton, plainView } from '../ui/code.js';
import { button, cards } from '../ui/controls.js';
import { issueList, refusal } from '../ui/feedback.js';
import { padded, panel } from '../ui/layout.js';
import { describeDefinition } from './describe.js';
import { verdictCard, verdictOf } from './findings.js';
import { givesRootKey, setRefreshesAll, setTracked } from './key.js';
import { lineage } from './lineage.js';

// Finds the fewest tables whose untracking gives CDC, or none if that cannot. Only the
// source can judge a choice, so it is asked: first without all, then with each back in turn.
async function blockingTables({ definition, description, pipeline }) {
  async function follows(reports) {
    const untrackedTables = [...definition.untrackedTables, ...reports.map((report) => tableName(report.name))];
    const { root, options, refreshAllOn } = definition;
    const { verdict } = await describeDefinition(pipeline, { root, options, untrackedTables, refreshAllOn });
    return verdict.mode === 'CDC';
  }
  const candidates = description.data.tables.filter((report) => report.tracked && !report.refreshesAll && !givesRootKey(report));
  if (!(await follows(candidates))) return [];
  let blocking = candidates;
  for (const candidate of candidates) {
    const fewer = blocking.filter((report) => report !== candidate);
    if (fewer.length > 0 && (await follows(fewer))) blocking = fewer;
  }
  return blocking;
}

export function feasibilityStep(wizard) {
  const { definition, description, pipeline, open } = wizard;
  let choice = '';
  let search, searched;

  function choices() {
    if (searched !== description.data) {
      searched = description.data;
      search = resource(() => blockingTables(wizard));
    }
    const blocking = search.data ?? [];
    const useless = search.loading ? 'Looking for the tables that block CDC.' : 'Untracking tables does not cure these reasons.';
    const names = blocking.map((report) => tableName(report.name)).join(', ');
    const choose = (chosen) => {
      choice = chosen;
      definition.snapshotOnly = chosen === 'snapshot';
    };
    return h(
      '.panel',
      padded(
        cards('How do you want to go on?', definition.snapshotOnly ? 'snapshot' : choice, choose, [
          { value: 'snapshot', label: 'Run snapshot-only', help: 'Refresh the documents by hand or on a schedule.' },
          {
            value: 'untrack',
            label: 'Untrack and keep CDC',
            disabled: blocking.length === 0,
            help: blocking.length > 0 ? `A change of ${names} alone then rewrites no document.` : useless,
          },
          {
            value: 'refresh',
            label: 'Refresh all on a change',
            disabled: blocking.length === 0,
            help: blocking.length > 0 ? `A change of ${names} then has every document read again.` : 'No table is known to block CDC.',
          },
          { value: 'fix', label: 'Fix the statement', help: 'Change it, and describe again.' },
        ]),
        choice === 'untrack' &&
          blocking.length > 0 &&
          h(
            '.row',
            button(`Mark ${names} untracked`, () => setTracked(wizard, blocking, false), { kind: 'primary', busy: description.busy }),
          ),
        choice === 'refresh' &&
          blocking.length > 0 &&
          h(
            '.row',
            button(`Refresh all on ${names}`, () => setRefreshesAll(wizard, blocking, true), { kind: 'primary', busy: description.busy }),
          ),
        refusal(search.error),
        choice === 'fix' &&
          h(
            '.row',
            button('Back to the statement', () => open(0), { kind: 'primary' }),
          ),
      ),
    );
  }

  function captureScript({ enableCapture }) {
    const script = enableCapture.join('\n');
    return (
      script &&
      !sourceOf(pipeline).enableCapture &&
      panel(
        {
          title: 'Statements that turn capture on',
          about: 'Have a DBA run them, and describe again.',
          actions: [copyButton(script), button('Describe again', () => description.run())],
        },
        plainView(script),
      )
    );
  }

  function view() {
    const { data, issues } = description;
    const snapshotOnly = verdictOf(description) === 'SNAPSHOT_ONLY';
    return [
      verdictCard(description),
      issues.length > 0 &&
        panel(
          { title: snapshotOnly ? 'Reasons and warnings' : 'Issues' },
          padded(issueList(issues, (issue) => h('span.muted', issue.level))),
        ),
      snapshotOnly && choices(),
      data && captureScript(data),
      data?.lineage.length > 0 &&
        panel({ title: 'Lineage', about: 'How a change in each table finds the documents that it touches.' }, lineage(data.lineage)),
    ];
  }

  function blocker() {
    const verdict = verdictOf(description);
    if (verdict === 'REJECTED') return 'Errors block the next step.';
    return verdict === 'SNAPSHOT_ONLY' && !definition.snapshotOnly && 'Choose how to go on.';
  }

  return {
    view,
    blocker,
    enter: () => {
      choice = '';
    },
  };
}
