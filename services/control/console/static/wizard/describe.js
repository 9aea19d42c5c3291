// Keeps what the source says of the draft: its columns, tables, verdict and issues.

import { Refusal, of, post } from '../lib/api.js';
import { redraw } from '../lib/dom.js';
import { stringify } from '../lib/json.js';
import { carryOver, mappable } from '../mapping/rows.js';
import { isError } from '../ui/feedback.js';
import { levelsOf, modelOf } from './draft.js';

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

  function take(levels, description) {
    const described = levelsOf(description.model.root);
    const assessed = description.verdict.mode !== 'NOT_ASSESSED';
    levels.forEach(({ level }, i) => {
      // An answer that never reached the catalog has labels alone, and must not replace a full one of the same statement.
      const was = reports.get(level);
      if (assessed || was?.source.query !== level.query) reports.set(level, described[i].level);
    });
    if (!assessed) return;
    draft.mapping.rows = carryOver(draft.mapping.rows, mappable(description.model.root), true);
    draft.mapping.key = description.model.root.key;
  }

  async function run({ checkKeyUniqueness = false } = {}) {
    const turn = ++latest;
    const [asked, levels] = [request(), levelsOf(draft.root)];
    const text = stringify(asked);
    state.busy = true;
    redraw();
    const answer = await post(`${of(pipeline)}/agents/source/discovery/data-model`, { ...asked, checkKeyUniqueness }).catch((refusal) => refusal);
    if (turn !== latest) return;
    const data = answer instanceof Refusal ? null : answer;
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
