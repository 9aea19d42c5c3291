// The third step: the verdict, its reasons, and the choices that follow Snapshot only.

import { h } from '../lib/dom.js';
import { tableName } from '../lib/format.js';
import { sourceOf } from '../pipeline/connectors.js';
import { copyButton, plainView } from '../ui/code.js';
import { button, cards } from '../ui/controls.js';
import { issueList } from '../ui/feedback.js';
import { padded, panel } from '../ui/layout.js';
import { verdictCard, verdictOf } from './findings.js';
import { givesRootKey, setTracked } from './key.js';
import { lineage } from './lineage.js';

export function feasibilityStep(wizard) {
  const { draft, description, pipeline, open } = wizard;
  let choice = '';

  // The tables whose untracking would remove every reason, or none if a reason is the statement's own.
  function blockingTables() {
    const { tables, verdict } = description.data;
    const blocking = verdict.reasons.map((reason) => tables.find((report) => reason.table && tableName(report.name) === tableName(reason.table)));
    return blocking.every((report) => report && !givesRootKey(report)) ? [...new Set(blocking)] : [];
  }

  function choices() {
    const blocking = blockingTables();
    const names = blocking.map((report) => tableName(report.name)).join(', ');
    const choose = (chosen) => {
      choice = chosen;
      draft.snapshotOnly = chosen === 'snapshot';
    };
    return h('.panel', padded(
      cards('How do you want to go on?', draft.snapshotOnly ? 'snapshot' : choice, choose, [
        { value: 'snapshot', label: 'Run snapshot-only', help: 'Refresh the documents by hand or on a schedule.' },
        { value: 'untrack', label: 'Untrack and keep CDC', disabled: blocking.length === 0,
          help: blocking.length > 0 ? `A change of ${names} alone then rewrites no document.` : 'Untracking a table does not cure these reasons.' },
        { value: 'fix', label: 'Fix the statement', help: 'Change it, and describe again.' },
      ]),
      choice === 'untrack' && blocking.length > 0 && h('.row', button(`Mark ${names} untracked`, () => setTracked(wizard, blocking, false), { kind: 'primary', busy: description.busy })),
      choice === 'fix' && h('.row', button('Back to the statement', () => open(0), { kind: 'primary' }))));
  }

  function captureScript({ enableCapture }) {
    const script = enableCapture.join('\n');
    return script && !sourceOf(pipeline).enableCapture
      && panel({ title: 'Statements that turn capture on', about: 'Have a DBA run them, and describe again.', actions: [copyButton(script), button('Describe again', () => description.run())] }, plainView(script));
  }

  function view() {
    const { data, issues } = description;
    const snapshotOnly = verdictOf(description) === 'SNAPSHOT_ONLY';
    return [
      verdictCard(description),
      issues.length > 0 && panel({ title: snapshotOnly ? 'Reasons and warnings' : 'Issues' }, padded(issueList(issues, (issue) => h('span.muted', issue.level)))),
      snapshotOnly && choices(),
      data && captureScript(data),
      data?.lineage.length > 0 && panel({ title: 'Lineage', about: 'How a change in each table finds the documents that it touches.' }, lineage(data.lineage)),
    ];
  }

  function blocker() {
    const verdict = verdictOf(description);
    if (verdict === 'REJECTED') return 'Errors block the next step.';
    return verdict === 'SNAPSHOT_ONLY' && !draft.snapshotOnly && 'Choose how to go on.';
  }

  return { view, blocker, enter: () => { choice = ''; } };
}
