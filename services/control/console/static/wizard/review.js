// The last step: a summary, the validation, the pipeline file, and the save.

import { get, of, post, put } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { action, resource } from '../lib/remote.js';
import { entityAddress } from '../lib/router.js';
import { changeSummary } from '../mapping/change.js';
import { placeOf } from '../mapping/destination.js';
import { holdsDocuments, route } from '../pipeline/connectors.js';
import { filePanel } from '../pipeline/file.js';
import { button, field, input } from '../ui/controls.js';
import { banner, issueList, loaded, refusal } from '../ui/feedback.js';
import { facts, padded, panel } from '../ui/layout.js';
import { toast } from '../ui/overlays.js';
import { DEFAULT_GROUP, levelsOf, payloadOf } from './draft.js';
import { idPattern } from './target.js';

function summary({ draft, description, pipeline, target }) {
  const { mapping, destination } = draft;
  const children = levelsOf(draft.root).slice(1).map(({ level }) => `${level.name} (${level.cardinality === 'ONE' ? 'object' : 'array'})`);
  return facts([
    ['Name', draft.name],
    ['Pipeline', route(pipeline)],
    ['Root key', h('code', mapping.key.join(', '))],
    ['Child levels', children.join(', ') || 'None'],
    ['Tracked', count(description.data.tables.filter((report) => report.tracked).length, 'table')],
    draft.untracked.length > 0 && ['Untracked', draft.untracked.join(', ')],
    ['Destination', h('code', placeOf(target, destination))],
    holdsDocuments(target) && ['Document key', h('code', idPattern(draft))],
    ['Fields', `${mapping.rows.filter((row) => row.on).length} of ${mapping.rows.length} mapped${mapping.statics.length ? `, ${mapping.statics.length} static` : ''}`],
    ['Sync mode', draft.snapshotOnly ? 'Snapshot only' : 'CDC + initial snapshot'],
    ['Write strategy', destination.writeStrategy],
  ]);
}

export function reviewStep(wizard) {
  const { draft, pipeline, saved, leave } = wizard;
  const entities = `${of(pipeline)}/config/entities`;
  const request = () => ({ entities: [payloadOf(wizard)] });
  let validation, file, groups;

  function check() {
    validation = resource(() => post(`${entities}/validate`, request()));
    file = resource(() => post(`${entities}/file`, request()));
  }

  function enter() {
    check();
    groups ??= resource(() => get(`${of(pipeline)}/config/groups`));
  }

  const save = action(async () => {
    const { entities: [{ entityId }] } = await put(entities, request());
    toast(saved ? `${draft.name} is saved.` : `${draft.name} is saved, and paused until you start the sync.`);
    leave(entityAddress({ ...pipeline, entityId }));
  });

  function outcome({ valid, issues, entities: [change] }) {
    return padded(
      valid ? banner('ok', 'The entity is valid') : banner('error', 'Errors refuse the save'),
      saved && valid && changeSummary(change),
      issueList(issues));
  }

  const view = () => h('.halves',
    h('.stack',
      panel({ title: 'Validation', actions: button('Validate again', check, { kind: 'quiet' }) }, save.error && padded(refusal(save.error)), loaded(validation, outcome)),
      panel({ title: 'Summary' }, padded(summary(wizard),
        field('Group', input(draft, 'group', { placeholder: 'Default group', list: 'groups', onchange: () => file.reload() })),
        h('datalist', { id: 'groups' }, groups.data?.filter(({ groupId }) => groupId !== DEFAULT_GROUP).map(({ name }) => h('option', { value: name })))))),
    filePanel(file));

  return { view, enter, finish: () => button('Save entity', save.run, { kind: 'primary', busy: save.busy, disabled: !validation.data?.valid }) };
}
