// The dialog that sets up or changes a source or a target.

import { Refusal, of, post, put } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { sentence } from '../lib/format.js';
import { action } from '../lib/remote.js';
import { agreed } from '../ui/consent.js';
import { button, checkbox, field, input, select } from '../ui/controls.js';
import { banner, issueList, refusal } from '../ui/feedback.js';
import { done, openDialog } from '../ui/overlays.js';
import { agentOf, hasSecret, kindOf, kindsOf, settingOf } from './connectors.js';
import { formValue, requestValue, settingField, settingRows } from './setting.js';

export const LIMITS = [
  { name: 'maxConnections', label: 'Connections', usual: '8' },
  { name: 'maxConcurrentSnapshots', label: 'Snapshots at once', usual: '2' },
  { name: 'snapshotRowsPerSecond', label: 'Snapshot rows a second', usual: 'No limit' },
  { name: 'pollInterval', label: 'Poll interval', usual: '500ms', text: true },
  { name: 'fetchSize', label: 'Fetch size', usual: '10000' },
  { name: 'maxBatchSize', label: 'Batch size', usual: '2000' },
  { name: 'maxBacklogBytes', label: 'Backlog kept', usual: '1GiB', text: true },
];

const KEPT = 'Stored. Leave it empty to keep it.';

/** Draws the action that tests a connection. */
export function testOutcome({ result, error }) {
  if (!result) return refusal(error);
  return result.connected ? banner('ok', 'Connected') : h('div', { role: 'alert' }, issueList(result.issues));
}

/** What the form starts with. Secrets are never read back. */
function formOf(side, agent) {
  const stored = agent ? kindOf(agent).connection.filter(({ secret }) => !secret) : [];
  const values = Object.fromEntries(stored.map((setting) => [setting.name, formValue(setting, settingOf(agent, setting.name))]));
  return { agentType: side, type: kindsOf(side)[0].type, ...agent, values };
}

function connectionOf(form, side, agent) {
  const { type, values } = form;
  const kind = kindOf(form);
  // A secret that is left out keeps its value. That is of no use to another type, nor is a password to a login that was removed.
  const loginRemoved = agent?.username && !values.username;
  const keeps = (name) => agent?.type === type && !(name === 'password' && loginRemoved);
  const connection = { agentType: side, type, ifRevision: agent?.revision };
  if (side === 'TARGET') Object.assign(connection, { url: '', password: '', connectorSettings: {} });
  for (const setting of kind.connection) {
    const { name, secret } = setting;
    const into = kind.ownConnection.includes(name) ? connection.connectorSettings : connection;
    into[name] = requestValue(setting, values[name]) ?? (secret && !keeps(name) ? '' : undefined);
  }
  if (side === 'TARGET') return connection;
  const limits = LIMITS.filter(({ name }) => form[name]).map(({ name, text }) => [name, text ? form[name] : Number(form[name])]);
  return { ...connection, enableCapture: form.enableCapture, ...Object.fromEntries(limits) };
}

function sourceFields(form) {
  return [
    checkbox(
      'Let Rootstream turn capture on',
      form.enableCapture,
      (on) => {
        form.enableCapture = on;
      },
      { help: 'Otherwise Describe shows the statements for a DBA to run.' },
    ),
    h(
      'details',
      h('summary', 'Limits on the source'),
      h(
        '.fields.thirds',
        LIMITS.map(({ name, label, usual, text }) =>
          field(label, input(form, name, { placeholder: usual, ...(!text && { type: 'number', min: 0 }) })),
        ),
      ),
    ),
  ];
}

/** The fields that the chosen type declares: its address, the rest, and then the folded groups. stored is the saved agent of that type. */
function declaredFields(form, stored) {
  const { connection } = kindOf(form);
  const isStored = ({ name, secret }) => Boolean(stored && (secret ? hasSecret(stored, name) : settingOf(stored, name)));
  const draw = (setting) => {
    const look = setting.name === 'url' ? { class: 'mono' } : setting.secret && { type: 'password', autocomplete: 'new-password' };
    const kept = setting.secret && isStored(setting) && { placeholder: KEPT, required: false };
    return settingField(setting, form.values, setting.name, { ...look, ...kept });
  };
  const inGroup = (title) => connection.filter(({ name, group }) => name !== 'url' && group === title);
  const groups = [...new Set(connection.map(({ group }) => group).filter(Boolean))];
  return h(
    '.stack',
    { key: form.type },
    connection.filter(({ name }) => name === 'url').map(draw),
    settingRows(inGroup(undefined), draw),
    groups.map((title) =>
      h('details', { open: inGroup(title).some(isStored) }, h('summary', title), h('.stack', settingRows(inGroup(title), draw))),
    ),
  );
}

/** Asks before a connection is saved whose server does not answer. The save itself refuses one that can never work. */
async function requireConsentIfAway(name, { connected, issues }) {
  if (connected || !issues.every(({ code }) => code.endsWith('_UNAVAILABLE'))) return;
  const body = [issueList(issues), h('p', "If you save it, the pipeline's entities wait until it answers.")];
  if (!(await agreed({ title: `The ${name} does not answer`, confirm: 'Save it anyway', danger: true, body }))) {
    throw new Refusal({ ...issues[0], issues });
  }
}

/** Replaces a connection, and asks if the source turns out to be another database. */
async function replaceConnection(route, connection) {
  try {
    return await put(route, connection);
  } catch (error) {
    if (error.code !== 'SOURCE_CHANGED') throw error;
    const body = [
      h('p', sentence(error.message)),
      h('p', 'Every entity is copied again, so what the target holds is replaced by the rows of that database.'),
    ];
    if (!(await agreed({ title: 'This is another database', confirm: 'Copy it over the target', danger: true, body }))) throw error;
    return put(route, connection, { resync: true, confirmSource: true });
  }
}

export function editConnection(pipeline, side, saved) {
  const agent = agentOf(pipeline, side);
  const name = side.toLowerCase();
  const form = formOf(side, agent);
  const route = `${of(pipeline)}/agents/${name}`;
  const tryOut = (connection) => post(agent ? `${route}/test` : '/connections/test', connection);
  const test = action(() => tryOut(connectionOf(form, side, agent)));

  async function run() {
    const connection = connectionOf(form, side, agent);
    await requireConsentIfAway(name, await tryOut(connection));
    const saving = agent ? replaceConnection(`${route}/config/credentials`, connection) : post(`${of(pipeline)}/agents`, connection);
    done(`The ${name} is saved.`, await saving);
    await saved();
  }

  openDialog(() => () => {
    const stored = agent?.type === form.type ? agent : null;
    const forgetTest = () => Object.assign(test, { result: undefined, error: null });
    return {
      title: agent ? `Edit the ${name}` : `Connect the ${name}`,
      confirm: 'Save connection',
      run,
      aside: button('Test connection', test.run, { busy: test.busy }),
      body: h(
        '.stack',
        { oninput: forgetTest },
        field(
          'Type',
          select(
            form,
            'type',
            kindsOf(side).map(({ type, title }) => [type, title]),
          ),
        ),
        declaredFields(form, stored),
        side === 'SOURCE' && sourceFields(form),
        testOutcome(test),
      ),
    };
  });
}
