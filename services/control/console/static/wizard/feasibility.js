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

// Finds the fewest tables that give CDC when they are added to a list of the definition, or none if that cannot. Only the
// source can judge a choice, so it is asked: first with all listed, then with each taken out in turn.
async function blockingTables({ definition, description, pipeline }, list, eligible) {
  async function follows(reports) {
    const { root, options, untrackedTables, refreshAllOn } = definition;
    const listed = [...definition[list], ...reports.map((report) => tableName(report.name))];
    const { verdict } = await describeDefinition(pipeline, { root, options, untrackedTables, refreshAllOn, [list]: listed });
    return verdict.mode === 'CDC';
  }
  const candidates = description.data.tables.filter((report) => report.tracked && !report.refreshesAll && eligible(report));
  if (candidates.length === 0 || !(await follows(candidates))) return [];
  let blocking = candidates;
  for (const candidate of candidates) {
    const fewer = blocking.filter((report) => report !== candidate);
    if (fewer.length > 0 && (await follows(fewer))) blocking = fewer;
  }
  return blocking;
}

async function findCures(wizard) {
  const [untrack, refresh] = await Promise.all([
    blockingTables(wizard, 'untrackedTables', (report) => !report.unfolded && !givesRootKey(report)),
    blockingTables(wizard, 'refreshAllOn', (report) => !report.unfolded),
  ]);
  return { untrack, refresh };
}

const namesOf = (reports) => reports.map((report) => tableName(report.name)).join(', ');

export function feasibilityStep(wizard) {
  const { definition, description, pipeline, open } = wizard;
  let choice = '';
  let search, searched;

  function choices() {
    if (searched !== description.data) {
      searched = description.data;
      search = resource(() => findCures(wizard));
    }
    const { untrack = [], refresh = [] } = search.data ?? {};
    const useless = (cure) => (search.loading ? 'Looking for the tables that block CDC.' : `${cure} does not cure these reasons.`);
    const act = (label, change) => h('.row', button(label, change, { kind: 'primary', busy: description.busy }));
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
            disabled: untrack.length === 0,
            help: untrack.length > 0 ? `A change of ${namesOf(untrack)} alone then rewrites no document.` : useless('Untracking tables'),
          },
          {
            value: 'refresh',
            label: 'Refresh all on a change',
            disabled: refresh.length === 0,
            help: refresh.length > 0 ? `A change of ${namesOf(refresh)} then has every document read again.` : useless('Refreshing'),
          },
          { value: 'fix', label: 'Fix the statement', help: 'Change it, and describe again.' },
        ]),
        choice === 'untrack' && untrack.length > 0 && act(`Mark ${namesOf(untrack)} untracked`, () => setTracked(wizard, untrack, false)),
        choice === 'refresh' &&
          refresh.length > 0 &&
          act(`Refresh all on ${namesOf(refresh)}`, () => setRefreshesAll(wizard, refresh, true)),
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
        panel({ title: 'Lineage', about: 'How a change in each table finds the documents that it touches.' }, lineage(data)),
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
