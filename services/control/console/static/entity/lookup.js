// One document as the target holds it, beside what the source would give now.

import { of, path, post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { bytes, readKey } from '../lib/format.js';
import { Digits, stringify } from '../lib/json.js';
import { resource } from '../lib/remote.js';
import { param, setParams } from '../lib/router.js';
import { keyOf } from '../mapping/payload.js';
import { keepsData, targetOf } from '../pipeline/connectors.js';
import { jsonView } from '../ui/code.js';
import { button, input } from '../ui/controls.js';
import { banner, empty, issueList, loaded } from '../ui/feedback.js';
import { padded, panel } from '../ui/layout.js';

// A target may keep fields in an order of its own. What either side masks cannot be compared.
function comparable(value, masked, at = '') {
  if (masked.includes(at)) return null;
  if (Array.isArray(value)) return value.map((item) => comparable(item, masked, `${at}[]`));
  if (value === null || typeof value !== 'object' || value instanceof Digits) return value;
  return Object.fromEntries(Object.keys(value).sort().map((name) => [name, comparable(value[name], masked, at ? `${at}.${name}` : name)]));
}

function verdictOf(stored, built) {
  const [held, fresh] = [stored.documents[0], built.documents[0]];
  if (built.failures.length > 0) return { tone: 'error', title: 'The source\'s rows do not make one document' };
  if (!held && !fresh) return { tone: 'info', title: 'Neither the source nor the target has this key' };
  if (!held) return { tone: 'warning', title: 'The document is missing from the target' };
  if (!fresh) return { tone: 'warning', title: 'The document has no root in the source' };
  const masked = [...held.maskedPaths, ...fresh.maskedPaths];
  const note = masked.length > 0 && `Masked as personal data, and not compared: ${[...new Set(masked)].join(', ')}.`;
  if (stringify(comparable(held.body, masked)) === stringify(comparable(fresh.body, masked))) return { tone: 'ok', title: 'The target matches the source', note };
  return { tone: 'warning', title: 'The target differs from the source', note: ['A change may be on its way. ', note], differs: true };
}

function side(title, answer, other, missing) {
  const found = answer.data?.documents[0];
  return panel({ title, actions: found && h('span.help', h('code', found.documentId), ` · ${bytes(found.sizeBytes)}`) }, loaded(answer, ({ failures }) => {
    if (found) return jsonView(found.body, other?.data.documents[0].body);
    return failures?.length > 0 ? padded(issueList(failures)) : empty('search', missing);
  }));
}

export function lookupTab(params) {
  const route = of(params) + path`/entities/${params.entityId}`;
  const form = { key: '' };
  let shown;

  function look({ pipeline, entity }) {
    const key = form.key = param('key');
    const request = { rootKeys: [readKey(key, keyOf(entity).length)] };
    shown = key === '' ? { key } : {
      key,
      stored: keepsData(targetOf(pipeline)) && resource(() => post(`${route}/documents`, request)),
      built: resource(() => post(`${route}/preview`, request)),
    };
  }

  function result({ stored, built }) {
    if (!built) return h('.panel', empty('search', 'Look up one document', 'Give its root key to see it as the target holds it, beside what the source would give now.'));
    const verdict = stored.data && built.data && verdictOf(stored.data, built.data);
    return [
      verdict && banner(verdict.tone, verdict.title, verdict.note),
      h('div', { class: stored && 'halves even' },
        stored && side('In the target', stored, verdict?.differs && built || null, 'No such document'),
        side('From the source now', built, verdict?.differs && stored || null, 'No such root')),
    ];
  }

  return (now) => {
    if (shown?.key !== param('key')) look(now);
    const key = keyOf(now.entity);
    const onsubmit = (event) => {
      event.preventDefault();
      setParams({ key: form.key });
      look(now);
    };
    return [
      h('form.row.narrow', { onsubmit },
        input(form, 'key', { class: 'mono', 'aria-label': 'Root key', required: true, placeholder: key.length > 1 ? `[${key.join(', ')}]` : key[0] }),
        button('Look up', null, { type: 'submit', kind: 'primary', icon: 'search' })),
      result(shown),
    ];
  };
}
