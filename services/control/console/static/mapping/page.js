// Edit mapping: a table entity's saved columns, against those that its table has now.

import { get, of, post, put } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { tableName } from '../lib/format.js';
import { stringify } from '../lib/json.js';
import { resource } from '../lib/remote.js';
import { entityAddress, go } from '../lib/router.js';
import { holdsTables, targetOf } from '../pipeline/connectors.js';
import { closed, editable } from '../pipeline/editable.js';
import { breadcrumbsTo } from '../pipeline/page.js';
import { button, linkButton, tabs, toggled } from '../ui/controls.js';
import { empty, isError, issueList, refusal, toneOf } from '../ui/feedback.js';
import { heading, padded } from '../ui/layout.js';
import { ask, done } from '../ui/overlays.js';
import { changeSummary } from './change.js';
import { definitions, idOrderFor, readTable, saving, withDefaults } from './definition.js';
import { keyComparisonField, placeOf } from './destination.js';
import { fieldTable, targetFields, targetTables } from './fields.js';
import { autoMap, fieldsFor, rowOf } from './rows.js';
import { staticsEditor } from './statics.js';

// Gives rows for the table's columns in its order, and then for the mapped ones that it has lost.
function compare(definition, savedColumns, columns) {
  const rows = columns.map((column) => {
    const was = savedColumns.find(({ name }) => name === column.name);
    const formerType = was && was.dataType !== column.dataType ? was.dataType : null;
    return rowOf(definition, { ...column, unknown: !was, formerType });
  });
  const lost = savedColumns.filter((was) => !columns.some(({ name }) => name === was.name));
  return [...rows, ...lost.map((column) => rowOf(definition, { ...column, lost: true })).filter((row) => row.on)];
}

function noteOf(row) {
  if (row.lost) return row.on ? { tone: 'error', text: 'The source no longer has it. Untick it.' } : null;
  if (row.filtered) return { text: 'The columnFilter leaves it out. Change the filter in the pipeline file.' };
  if (row.on && row.formerType) return { tone: 'warning', text: `Its type was ${row.formerType}.` };
  if (row.unknown && !row.on) return { tone: 'warning', text: 'Not in the mapping. Tick it to replicate it.' };
  return null;
}

/** Validates whatever the request is, shortly after it stops changing. */
function validator(pipeline, signal) {
  let asked, timer, answer;
  return (request) => {
    const text = stringify(request);
    if (text !== asked) {
      asked = text;
      clearTimeout(timer);
      const check = async () => ({ text, ...(await post(`${definitions(pipeline)}/validate`, request)) });
      timer = setTimeout(
        () => {
          answer = Object.assign(resource(check, { signal }), { data: answer?.data });
        },
        answer ? 250 : 0,
      );
    }
    return { validation: answer?.data, error: answer?.error, current: answer?.data?.text === text };
  };
}

function editor(pipeline, saved, columns, fields, signal) {
  const target = targetOf(pipeline);
  const definition = withDefaults(saved.definition);
  const allRows = compare(definition, saved.columns, columns);
  for (const row of allRows.filter(({ unknown }) => unknown)) row.on = false;
  const statics = staticsEditor(definition);
  const here = entityAddress({ ...pipeline, entityId: saved.entityId });
  const validate = validator(pipeline, signal);
  let tab = 'all';

  // A column that is new, lost or filtered is only listed while it is ticked.
  // The order is that of the documents' fields, so new ones come last.
  function request() {
    const listed = allRows.filter((row) => row.on || !(row.unknown || row.lost || row.filtered)).map((row) => row.name);
    const kept = saved.columns.map(({ name }) => name).filter((name) => listed.includes(name));
    const keyMapping = { ...definition.target.keyMapping, keys: idOrderFor(definition.target.keyMapping, definition.key) };
    const edited = {
      ...definition,
      columns: [...new Set([...kept, ...listed])],
      fields: fieldsFor(definition, listed),
      target: { ...definition.target, keyMapping },
    };
    return saving(edited, saved);
  }

  function setKey(row, on) {
    definition.key = toggled(definition.key, row.name, on);
    row.on ||= on;
  }

  const confirm = (asked, validation) =>
    ask({
      title: `Save the mapping of ${saved.definition.name}`,
      confirm: 'Confirm and continue',
      body: changeSummary(validation.entities[0]),
      async run() {
        await put(definitions(pipeline), asked);
        done('The mapping is saved.');
        go(here);
      },
    });

  // The server names a lost column too, which its row already shows.
  function findings(validation) {
    const lost = allRows.some((row) => row.lost && row.on);
    const issues = (validation?.issues ?? []).filter((issue) => !(lost && isError(issue)));
    if (definition.key.length === 0) {
      issues.push({
        code: 'KEY_MISSING',
        severity: 'ERROR',
        message: 'No column is the key',
        hint: 'Tick Key for the columns that identify a row.',
      });
    }
    if (statics.problem()) issues.push({ code: 'INVALID_DEFINITION', severity: 'ERROR', message: statics.problem() });
    const toned = (tone) => ({
      rows: allRows.filter((row) => noteOf(row)?.tone === tone),
      issues: issues.filter((issue) => toneOf(issue) === tone),
    });
    return { all: { issues: issues.filter(isError) }, error: toned('error'), warning: toned('warning') };
  }

  return () => {
    const asked = request();
    const { validation, error, current } = validate(asked);
    const found = findings(validation);
    const counted = (tone) => found[tone].rows.length + found[tone].issues.length;
    const { rows, issues } = found[tab];
    const place = placeOf(target, definition.target);
    const shown = { key: definition.key, statics: rows ? null : statics, target, fields, setKey, noteOf };
    return [
      heading(
        {
          title: 'Field mapping',
          breadcrumbs: [...breadcrumbsTo(pipeline), [saved.definition.name, here]],
          about: ['From ', h('code', tableName(readTable(definition.table))), place && [' to ', h('code', place)]],
        },
        button('Auto-map by name', () => autoMap(allRows, fields)),
        statics.addButton(),
      ),
      refusal(error),
      keyComparisonField(pipeline, definition.options),
      h(
        '.panel',
        tabs(
          'Fields',
          tab,
          (chosen) => {
            tab = chosen;
          },
          [
            { value: 'all', label: 'All fields', count: allRows.length + statics.count() },
            { value: 'error', label: 'Error', count: counted('error'), tone: 'error' },
            { value: 'warning', label: 'Warning', count: counted('warning'), tone: 'warning' },
          ],
        ),
        rows?.length !== 0 && fieldTable(rows ?? allRows, shown),
        issues.length > 0 && h('div', { class: rows?.length !== 0 && 'ruled' }, padded(issueList(issues))),
        rows && counted(tab) === 0 && empty('ok', `No ${tab}s`),
      ),
      h(
        '.footer',
        h('.grow.muted', `${allRows.filter((row) => row.on && !row.lost).length} of ${columns.length} columns are mapped`),
        linkButton('Cancel', here),
        button('Confirm', () => confirm(asked, validation), {
          kind: 'primary',
          disabled: !current || !validation.valid || counted('error') > 0,
        }),
      ),
    ];
  };
}

export function mappingPage(params, signal) {
  return editable(params, async (pipeline, [saved]) => {
    const { name, root, target: destination } = saved.definition;
    if (root) return closed(pipeline, `${name} is a Query entity`, 'Its mapping is a step of Edit Query entity.');
    const table = readTable(saved.definition.table);
    const { columns } = await get(`${of(pipeline)}/agents/source/discovery/columns`, { tableschema: table.schema, tablename: table.name });
    // A target that is away only means that its columns cannot be offered. Validation says so.
    const tables = holdsTables(targetOf(pipeline)) ? await targetTables(pipeline).catch(() => null) : null;
    const fields = !destination || destination.createTable ? null : await targetFields(pipeline, tables, destination);
    return editor(pipeline, saved, columns, fields, signal);
  });
}
