// The dialog that lets a held mass delete through, by raising the entity's limit.

import { get, of, post, put } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, number } from '../lib/format.js';
import { clone } from '../lib/json.js';
import { resource, until } from '../lib/remote.js';
import { field, input } from '../ui/controls.js';
import { banner, issueList, refusal, working } from '../ui/feedback.js';
import { done, openDialog } from '../ui/overlays.js';

const USUAL_LIMIT = 10_000;

// A table has its options on its source side, and a Query in its model.
function optionsOf({ agentEntities: [source] }) {
  const holder = source.model ?? source;
  holder.options ??= {};
  return holder.options;
}

// A verification counts them, since a sweep's dry run would wait behind the held window.
async function countOrphans(status, signal) {
  const route = `${of(status)}/commands/sync/verify`;
  const query = { entity: status.entityId };
  await post(route, undefined, query);
  return until(async () => (await get(route, query)).entities[0], (verification) => verification.state !== 'RUNNING', signal);
}

function orphansNotice({ data, loading, error }) {
  if (data?.state === 'COMPLETED') {
    const ids = (data.examples ?? []).filter(({ kind }) => kind === 'orphaned').slice(0, 5).map(({ id }) => id);
    return banner('error', `This deletes up to ${count(data.orphaned, 'document')} of ${number(data.checked - data.missing + data.orphaned)}`,
      ['That many have no root in the source now. ', ids.length > 0 && ['Among them: ', h('code', ids.join(', '))]]);
  }
  if (loading) return working('Counting the documents that have no root in the source');
  return [banner('warning', 'The documents could not be counted', 'No window will delete more than the new limit.'), refusal(error) ?? (data.error && issueList([data.error]))];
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
    const orphans = resource(async () => {
      const counted = await countOrphans(status, signal);
      if (form.limit === '' && counted.orphaned > limit) form.limit = counted.orphaned;
      return counted;
    });
    return () => ({
      title: 'Release the deletes', confirm: 'Raise the limit and delete', danger: true, run, disabled: form.limit === '',
      body: [
        h('p', `One window of changes would delete more than ${count(limit, 'document')} of `, h('strong', status.name),
          '. If the rows are being reloaded, wait: the hold ends by itself when they are back.'),
        orphansNotice(orphans),
        field('New limit', input(form, 'limit', { type: 'number', min: 0, required: true }), 'The most documents that one window may delete from now on. 0 turns the guard off.'),
      ],
    });
  });
}
