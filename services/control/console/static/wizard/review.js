// The last step: a summary, the validation, the pipeline file, and the save.

import { get, of, post, put } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { action, resource } from '../lib/remote.js';
import { entityAddress } from '../lib/router.js';
import { changeSummary } from '../mapping/change.js';
import { definitions, levelsOf, saving } from '../mapping/definition.js';
import { placeOf } from '../mapping/destination.js';
import { holdsDocuments, route } from '../pipeline/connectors.js';
import { filePanel } from '../pipeline/file.js';
import { button, field, input } from '../ui/controls.js';
import { banner, issueList, loaded, refusal } from '../ui/feedback.js';
import { facts, padded, panel } from '../ui/layout.js';
import { toast } from '../ui/overlays.js';
import { idPattern } from './target.js';

const DEFAULT_GROUP = '_default';

function summary({ definition, statics, description, pipeline, target }) {
  const rows = description.rows();
  const single = (level) => (level.value ? 'value' : 'object');
  const children = levelsOf(definition.root)
    .slice(1)
    .map(({ level }) => `${level.name} (${level.cardinality === 'ONE' ? single(level) : 'array'})`);
  return facts([
    ['Name', definition.name],
    ['Pipeline', route(pipeline)],
    ['Root key', h('code', description.rootKey().join(', '))],
    ['Child levels', children.join(', ') || 'None'],
    ['Tracked', count(description.data.tables.filter((report) => report.tracked && !report.unfolded).length, 'table')],
    definition.untrackedTables.length > 0 && ['Untracked', definition.untrackedTables.join(', ')],
    definition.refreshAllOn.length > 0 && ['Refreshed by', definition.refreshAllOn.join(', ')],
    ['Destination', h('code', placeOf(target, definition.target))],
    holdsDocuments(target) && ['Document key', h('code', idPattern({ definition, description }))],
    ['Fields', `${rows.filter((row) => row.on).length} of ${rows.length} mapped${statics.count() ? `, ${statics.count()} static` : ''}`],
    ['Sync mode', definition.snapshotOnly ? 'Snapshot only' : 'CDC + initial snapshot'],
    ['Write strategy', definition.writeStrategy],
  ]);
}

export function reviewStep(wizard) {
  const { definition, pipeline, saved, exit } = wizard;
  const entities = definitions(pipeline);
  const request = () => saving(definition, saved);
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
    const {
      entities: [{ entityId }],
    } = await put(entities, request());
    toast(saved ? `${definition.name} is saved.` : `${definition.name} is saved, and paused until you start the sync.`);
    exit(entityAddress({ ...pipeline, entityId }));
  });

  function outcome({ valid, issues, entities: [change] }) {
    return padded(
      valid ? banner('ok', 'The entity is valid') : banner('error', 'Errors refuse the save'),
      saved && valid && changeSummary(change),
      issueList(issues),
    );
  }

  const view = () =>
    h(
      '.halves',
      h(
        '.stack',
        panel(
          { title: 'Validation', actions: button('Validate again', check, { kind: 'quiet' }) },
          save.error && padded(refusal(save.error)),
          loaded(validation, outcome),
        ),
        panel(
          { title: 'Summary' },
          padded(
            summary(wizard),
            field('Group', input(definition, 'group', { placeholder: 'Default group', list: 'groups', onchange: () => file.reload() })),
            h(
              'datalist',
              { id: 'groups' },
              groups.data?.filter(({ groupId }) => groupId !== DEFAULT_GROUP).map(({ name }) => h('option', { value: name })),
            ),
          ),
        ),
      ),
      filePanel(file),
    );

  return {
    view,
    enter,
    finish: () => button('Save entity', save.run, { kind: 'primary', busy: save.busy, disabled: !validation.data?.valid }),
  };
}
