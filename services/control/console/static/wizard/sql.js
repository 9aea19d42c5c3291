// The first step: the entity's name, and the statement of each level.

import { afterDraw, h } from '../lib/dom.js';
import { levelWithDefaults, levelsOf } from '../mapping/definition.js';
import { logo, sourceOf } from '../pipeline/connectors.js';
import { button, checkbox, field, input, tabs } from '../ui/controls.js';
import { sqlEditor, showLocation } from '../ui/editor.js';
import { banner, isError, toneOf } from '../ui/feedback.js';
import { padded } from '../ui/layout.js';
import { findings, verdictCard } from './findings.js';
import { levelSettings } from './level.js';

const EXAMPLE = 'SELECT o.ORDER_ID, o.ORDER_NO, c.NAME AS CUSTOMER_NAME\nFROM ORDERS o\nJOIN CUSTOMERS c ON c.CUSTOMER_ID = o.CUSTOMER_ID';
const CHILD_EXAMPLE = 'SELECT l.ORDER_ID, l.LINE_NO, l.SKU\nFROM ORDER_LINES l';

// The next step is where these are cured, so for the root they do not keep anybody from it.
const KEY_CODES = ['KEY_NOT_PROJECTED', 'KEY_NOT_PLAIN_COLUMN', 'KEY_NOT_UNIQUE'];

export function sqlStep(wizard) {
  const { definition, description, pipeline } = wizard;
  const shown = { level: definition.root, tab: 'columns' };
  const levels = () => levelsOf(definition.root);
  const issuesOf = (level) => description.issues.filter((issue) => issue.level === level.name);
  const blocking = () => description.errors().filter((issue) => !(issue.level === definition.root.name && KEY_CODES.includes(issue.code)));

  async function describe() {
    await description.run();
    if (description.errors().length > 0) shown.tab = 'issues';
    else if (shown.tab === 'issues' && description.issues.length === 0) shown.tab = 'columns';
  }

  function addChild(parent) {
    // The root's key is fixed from here on, since the child's link names it.
    if (parent === definition.root && parent.key.length === 0) parent.key = [...description.reportOf(parent).key];
    const taken = levels().map(({ level }) => level.name);
    let name = 'items';
    for (let n = 2; taken.includes(name); n++) name = `items${n}`;
    shown.level = levelWithDefaults({ name });
    parent.children.push(shown.level);
    const { depth } = levels().find(({ level }) => level === shown.level);
    const { options } = definition;
    const limit = options.maxDepth ?? (options.strictRules ? 1 : Infinity);
    if (depth > limit) options.maxDepth = depth;
  }

  function removeLevel(level, parent) {
    parent.children = parent.children.filter((child) => child !== level);
    shown.level = parent;
    return describe();
  }

  function reveal(issue) {
    shown.level = levels().find(({ level }) => level.name === issue.level)?.level ?? shown.level;
    afterDraw(() => showLocation(issue.location));
  }

  function suggestion(level) {
    const report = description.reportOf(level);
    const apply = () => {
      level.query = report.suggestedSql;
      return describe();
    };
    return (
      report?.suggestedSql &&
      report.query === level.query &&
      h(
        '.ruled',
        padded(
          banner(
            'info',
            'A rewritten statement cures an issue',
            h('code.verbatim', report.suggestedSql),
            button('Apply suggestion', apply),
          ),
        ),
      )
    );
  }

  function editorPanel(level, parent) {
    const current = description.reportOf(level)?.query === level.query || !description.isStale();
    const flaws = current
      ? issuesOf(level)
          .filter((issue) => issue.location)
          .map((issue) => ({ location: issue.location, tone: toneOf(issue) }))
      : [];
    const keyKnown = description.reportOf(definition.root)?.key.length > 0;
    return h(
      '.panel',
      h(
        '.editor-bar',
        logo(sourceOf(pipeline)),
        tabs(
          'Levels',
          level,
          (chosen) => {
            shown.level = chosen;
          },
          levels().map(({ level: each, parent: above, depth }) => ({
            value: each,
            label: depth > 1 ? `${above.name} › ${each.name}` : each.name,
            count: issuesOf(each).filter(isError).length || null,
            tone: 'error',
          })),
        ),
        button('Child level', () => addChild(definition.root), {
          kind: 'quiet',
          icon: 'plus',
          disabled: !keyKnown,
          title: keyKnown ? 'Nest the rows of another statement' : 'Describe the root first',
        }),
        h('.grow'),
        button(['Describe', h('kbd', { 'aria-hidden': 'true' }, 'Ctrl+Enter')], describe, {
          busy: description.busy,
          'aria-keyshortcuts': 'Control+Enter',
        }),
      ),
      h(
        'div',
        { key: level },
        sqlEditor({
          label: 'Statement',
          text: level.query,
          set: (text) => {
            level.query = text;
          },
          flaws,
          placeholder: parent ? CHILD_EXAMPLE : EXAMPLE,
        }),
      ),
      suggestion(level),
    );
  }

  // A policy or a mask refuses the statement, so the choice has to be made on this step.
  function loginViewChoice() {
    const hidden = blocking().some((issue) => ['ROW_LEVEL_SECURITY', 'MASKED_COLUMN'].includes(issue.code));
    const accept = (on) => {
      definition.options.acceptLoginView = on || undefined;
      return describe();
    };
    const help = 'Rows that a policy hides are left out, and masked values are copied masked.';
    return (
      (hidden || definition.options.acceptLoginView) &&
      h('.panel', padded(checkbox('Copy what the login sees', Boolean(definition.options.acceptLoginView), accept, { help })))
    );
  }

  // An untracked table that the statement no longer reads is an error, and the next step lists only those that it does.
  function untrackedNotice() {
    const trackAll = () => {
      definition.untrackedTables = [];
      return describe();
    };
    return (
      definition.untrackedTables.length > 0 &&
      blocking().some((issue) => issue.code === 'INVALID_DEFINITION') &&
      h('.panel', padded(h('p', `Untracked: ${definition.untrackedTables.join(', ')}`), button('Track every table', trackAll)))
    );
  }

  // The same holds for a table in refreshAllOn.
  function refreshNotice() {
    const clear = () => {
      definition.refreshAllOn = [];
      return describe();
    };
    return (
      definition.refreshAllOn.length > 0 &&
      blocking().some((issue) => issue.code === 'INVALID_DEFINITION') &&
      h('.panel', padded(h('p', `Refresh all on: ${definition.refreshAllOn.join(', ')}`), button('Clear the list', clear)))
    );
  }

  function option(name, label, help) {
    const set = (on) => {
      definition.options[name] = on || undefined;
      if (definition.root.query) describe();
    };
    return checkbox(label, definition.options[name], set, { help });
  }

  function view() {
    const { level, parent } = levels().find((found) => found.level === shown.level);
    const onkeydown = (event) => {
      if (event.key !== 'Enter' || !(event.ctrlKey || event.metaKey)) return;
      event.preventDefault();
      describe();
    };
    return h(
      '.with-aside',
      { onkeydown },
      h('.stack', editorPanel(level, parent), findings(wizard, shown, reveal)),
      h(
        '.stack',
        h(
          '.panel',
          padded(
            field('Entity name', input(definition, 'name', { placeholder: 'orders' })),
            option('nestLabels', 'Nest dotted names', 'language.name becomes the field name of an object language.'),
            option('strictRules', 'Strict rules', 'Accepts only what Gluesync does.'),
          ),
        ),
        verdictCard(description),
        untrackedNotice(),
        refreshNotice(),
        loginViewChoice(),
        parent &&
          levelSettings(description, level, parent, {
            describe,
            addChild: () => addChild(level),
            remove: () => removeLevel(level, parent),
          }),
      ),
    );
  }

  function blocker() {
    if (!definition.name.trim()) return 'Give the entity a name.';
    if (!definition.root.query.trim()) return 'Write the statement.';
    return !description.isStale() && blocking().length > 0 && 'Errors block the next step.';
  }

  return { view, blocker, prepare: () => description.isStale() && describe() };
}
