// The dialog that lets a held mass delete through, by raising the entity's limit.

import { of, put } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, number } from '../lib/format.js';
import { clone } from '../lib/json.js';
import { resource } from '../lib/remote.js';
import { field, input } from '../ui/controls.js';
import { banner, refusal, working } from '../ui/feedback.js';
import { done, openDialog } from '../ui/overlays.js';
import { dryRun } from './sweep.js';

const USUAL_LIMIT = 10_000;

// A table has its options on its source side, and a Query in its model.
function optionsOf({ agentEntities: [source] }) {
  const holder = source.model ?? source;
  holder.options ??= {};
  return holder.options;
}

function orphansNotice(sweep) {
  if (sweep.data?.state === 'COMPLETED') {
    const { orphans, listed, examples } = sweep.data;
    return banner('error', `This deletes up to ${count(orphans, 'document')} of ${number(listed)}`,
      ['That many have no root in the source now. ', examples?.length > 0 && ['Among them: ', h('code', examples.slice(0, 5).join(', '))]]);
  }
  if (sweep.loading) return working('Counting the documents that have no root in the source');
  return [banner('warning', 'The documents could not be counted', 'No window will delete more than the new limit.'),
    refusal(sweep.error ?? (sweep.data.error && { issues: [sweep.data.error] }))];
}

export function releaseDeletes({ status, entity, reload }) {
  const changed = clone(entity);
  const options = optionsOf(changed);
  const limit = options.maxDeletesPerWindow ?? USUAL_LIMIT;
  const form = { limit: '' };

  async function run() {
    options.maxDeletesPerWindow = Number(form.limit);
    done(`The limit of ${status.name} is saved.`, await put(`${of(status)}/config/entities`, { entities: [{ ...changed, ifRevision: entity.revision }] }));
    await reload();
  }

  openDialog(({ signal }) => {
    const sweep = resource(async () => {
      const counted = await dryRun(status, 'TARGET_IDS', signal);
      if (form.limit === '' && counted.orphans > limit) form.limit = counted.orphans;
      return counted;
    });
    return () => ({
      title: 'Release the deletes', confirm: 'Raise the limit and delete', danger: true, run, disabled: form.limit === '',
      body: [
        h('p', `One window of changes would delete more than ${count(limit, 'document')} of `, h('strong', status.name),
          '. If the rows are being reloaded, wait: the hold ends by itself when they are back.'),
        orphansNotice(sweep),
        field('New limit', input(form, 'limit', { type: 'number', min: 0, required: true }), 'The most documents that one window may delete from now on. 0 turns the guard off.'),
      ],
    });
  });
}
