// Keeps what the source says of the definition: its columns, tables, verdict and issues.

import { Refusal, post } from '../lib/api.js';
import { redraw } from '../lib/dom.js';
import { parse, stringify } from '../lib/json.js';
import { definitions, idOrderFor, levelsOf } from '../mapping/definition.js';
import { fieldsFor, mappable, respelledFields, rowOf } from '../mapping/rows.js';
import { isError } from '../ui/feedback.js';

const KEY_CODES = ['KEY_NOT_PROJECTED', 'KEY_NOT_PLAIN_COLUMN', 'PARENT_LINK_MISSING'];

const folded = (name) => name.toLowerCase().replaceAll('_', '');

// Finds the label that links to a column of the parent: order_id for orders.id, or else its own name, unless that is only "id".
function linkFor(parentColumn, labels) {
  const table = folded(parentColumn.sources?.[0]?.table.name ?? '');
  const own = folded(parentColumn.name);
  const wanted = [table + own, table.replace(/s$/, '') + own].filter((name) => name !== own).concat(own === 'id' ? [] : own);
  return wanted.map((name) => labels.find((label) => folded(label) === name)).find(Boolean);
}

// Gives a report for each level, with the statement that it is about. A level that was not reached has no columns.
const reportsOf = (root, description) =>
  levelsOf(root).map(({ level: { name, key, query } }, i) => ({ name, key, query, columns: [], ...description.levels[i] }));

export const describeDefinition = (pipeline, definition, checkKeyUniqueness = false) =>
  post(`${definitions(pipeline)}/describe`, { definition, checkKeyUniqueness });

export function describer(pipeline, definition) {
  const request = () => {
    const { root, options, untrackedTables, refreshAllOn, personalData } = definition;
    return { root, options, untrackedTables, refreshAllOn, personalData };
  };
  const ask = (asked, checkKeyUniqueness) => describeDefinition(pipeline, asked, checkKeyUniqueness).catch((refusal) => refusal);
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
    /** The labels of the root key: the declared ones, or else the proposed. */
    rootKey: () => reports.get(definition.root)?.key ?? definition.root.key,
    /** The rows of the mapping table. */
    rows: () => mappable(definition.root, reports.get(definition.root)?.columns ?? []).map((column) => rowOf(definition, column)),
    isStale: () => describedAs !== stringify(request()),
    errors: () => state.issues.filter(isError),
  };

  function proposeLinks() {
    let proposed = false;
    for (const { level, parent } of levelsOf(definition.root)) {
      const own = reports.get(level);
      const above = reports.get(parent);
      if (!own || !above || level.parentLink.length > 0) continue;
      const labels = own.columns.map((column) => column.name);
      const links = above.key.map((name) => ({
        parentColumn: name,
        childColumn: linkFor(above.columns.find((column) => column.name === name) ?? { name }, labels),
      }));
      if (links.length > 0 && links.every((link) => link.childColumn)) {
        level.parentLink = links;
        proposed = true;
      }
    }
    return proposed;
  }

  // A wrong key or link keeps a statement from the source, and its columns are what is needed to mend it.
  async function fillColumns(found, issues) {
    for (const report of found) {
      if (report.columns.length > 0 || !issues.some((issue) => issue.level === report.name && KEY_CODES.includes(issue.code))) continue;
      const alone = await ask({ root: { query: report.query } });
      if (alone instanceof Refusal) issues.push(...alone.issues.map((issue) => ({ ...issue, level: report.name })));
      else report.columns = (alone.levels[0]?.columns ?? []).filter(({ added }) => !added).map((column) => ({ ...column, isPK: false }));
    }
  }

  function take(levels, found, verdict) {
    levels.forEach(({ level }, i) => {
      // An error in one level leaves the others without columns, and they keep those that they had.
      const report = found[i];
      if (report.columns.length > 0 || reports.get(level)?.query !== report.query) reports.set(level, report);
    });
    if (verdict.mode !== 'NOT_ASSESSED') forgetLostLabels();
  }

  // What the definition says of a label that the statement no longer has would be an error.
  function forgetLostLabels() {
    const labels = state.rows().map((row) => row.name);
    definition.fields = respelledFields(definition, labels);
    definition.fields = fieldsFor(definition, labels);
    const { keyMapping } = definition.target;
    keyMapping.keys = idOrderFor(keyMapping, state.rootKey());
  }

  async function run({ checkKeyUniqueness = false } = {}) {
    const serial = ++latest;
    const levels = levelsOf(definition.root);
    const text = stringify(request());
    const asked = parse(text); // a copy, since the user may go on typing
    state.busy = true;
    redraw();
    const answer = await ask(asked, checkKeyUniqueness);
    const data = answer instanceof Refusal ? null : answer;
    const found = data && reportsOf(asked.root, data);
    if (data) await fillColumns(found, data.issues);
    if (serial !== latest) return;
    if (data) take(levels, found, data.verdict);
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
