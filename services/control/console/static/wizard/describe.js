// Keeps what the source says of the draft: its columns, tables, verdict and issues.

import { Refusal, of, post } from '../lib/api.js';
import { redraw } from '../lib/dom.js';
import { stringify } from '../lib/json.js';
import { carryOver, mappable } from '../mapping/rows.js';
import { isError } from '../ui/feedback.js';
import { levelsOf, modelOf } from './draft.js';

const KEY_CODES = ['KEY_NOT_PROJECTED', 'KEY_NOT_PLAIN_COLUMN', 'PARENT_LINK_MISSING'];

const folded = (name) => name.toLowerCase().replaceAll('_', '');

// Finds the label that links to a column of the parent: order_id for orders.id, or else its own name, unless that is only "id".
function linkFor(parentColumn, labels) {
  const table = folded(parentColumn.sources?.[0]?.table.name ?? '');
  const own = folded(parentColumn.name);
  const wanted = [table + own, table.replace(/s$/, '') + own].filter((name) => name !== own).concat(own === 'id' ? [] : own);
  return wanted.map((name) => labels.find((label) => folded(label) === name)).find(Boolean);
}

export function describer(pipeline, draft) {
  const request = () => ({ model: modelOf(draft), untrackedTables: draft.untracked, personalData: draft.personalData });
  const ask = (body) => post(`${of(pipeline)}/agents/source/discovery/data-model`, body).catch((refusal) => refusal);
  // A level keeps its last description while its statement is being edited.
  const reports = new WeakMap();
  let latest = 0;
  let describedAs;

  const state = {
    busy: false,
    /** The last answer, or null if there is none or the source refused. */
    data: null,
    issues: [],
    /** Whether the last answer included the check of the keys. */
    checkedUniqueness: false,
    run,
    reportOf: (level) => reports.get(level),
    isStale: () => describedAs !== stringify(request()),
    errors: () => state.issues.filter(isError),
  };

  function proposeLinks() {
    let proposed = false;
    for (const { level, parent } of levelsOf(draft.root)) {
      const [own, above] = [reports.get(level), reports.get(parent)];
      if (!own || !above || level.parentLink.length > 0) continue;
      const labels = own.columns.map((column) => column.name);
      const links = above.key.map((name) => ({ parentColumn: name, childColumn: linkFor(above.columns.find((column) => column.name === name) ?? { name }, labels) }));
      if (links.length > 0 && links.every((link) => link.childColumn)) {
        level.parentLink = links;
        proposed = true;
      }
    }
    return proposed;
  }

  // A wrong key or link keeps a statement from the source, and its columns are what is needed to mend it.
  async function fillColumns({ model, issues }) {
    for (const { level } of levelsOf(model.root)) {
      if (level.columns.length > 0 || !issues.some((issue) => issue.level === level.name && KEY_CODES.includes(issue.code))) continue;
      const alone = await ask({ model: { root: { source: level.source } } });
      if (alone instanceof Refusal) issues.push(...alone.issues.map((issue) => ({ ...issue, level: level.name })));
      else level.columns = alone.model.root.columns.map((column) => ({ ...column, isPK: false }));
    }
  }

  function take(levels, description) {
    const described = levelsOf(description.model.root);
    levels.forEach(({ level }, i) => {
      // An error in one level leaves the others without columns, and they keep those that they had.
      const report = described[i].level;
      if (report.columns.length > 0 || reports.get(level)?.source.query !== report.source.query) reports.set(level, report);
    });
    if (description.verdict.mode === 'NOT_ASSESSED') return;
    draft.mapping.rows = carryOver(draft.mapping.rows, mappable(description.model.root), true);
    draft.mapping.key = description.model.root.key;
  }

  async function run({ checkKeyUniqueness = false } = {}) {
    const turn = ++latest;
    const [asked, levels] = [request(), levelsOf(draft.root)];
    const text = stringify(asked);
    state.busy = true;
    redraw();
    const answer = await ask({ ...asked, checkKeyUniqueness });
    const data = answer instanceof Refusal ? null : answer;
    if (data) await fillColumns(data);
    if (turn !== latest) return;
    if (data) take(levels, data);
    if (data && proposeLinks()) {
      await run({ checkKeyUniqueness });
      return;
    }
    describedAs = text;
    Object.assign(state, { busy: false, data, issues: answer.issues, checkedUniqueness: checkKeyUniqueness });
    redraw();
  }

  return state;
}
