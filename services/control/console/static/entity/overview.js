// An entity's stages, plots and counters.

import { h } from '../lib/dom.js';
import { bytes, count, duration, number, secondsBetween } from '../lib/format.js';
import { kindOf, logo, sourceOf, targetOf } from '../pipeline/connectors.js';
import { empty, when } from '../ui/feedback.js';
import { facts, figures, padded, panel } from '../ui/layout.js';
import { plot } from '../ui/plot.js';
import { historyOf, queueOf, ratesOf } from './history.js';
import { isUnknown, lagText } from './state.js';

function stages(pipeline, status) {
  const rates = ratesOf(status);
  const end = (agent, label) => h('li.terminal', { title: kindOf(agent).title }, logo(agent), label);
  const wire = (rate) => h('li.queue.plain', { class: rate > 0 && 'flowing', 'aria-hidden': 'true' }, h('.wire'));
  const stage = (name, rate, unit) => h('li.stage', h('.label', name), h('.reading', number(rate)), h('.help', `${unit}/s`));
  const queue = (name, rate) => {
    const { messages, bytes: size } = queueOf(status, name);
    return h(
      'li.queue',
      { class: [rate > 0 && 'flowing', messages > 0 && rate === 0 && 'waiting'].filter(Boolean).join(' ') },
      `${number(messages)} queued`,
      h('.wire'),
      bytes(messages > 0 ? size : 0),
    );
  };
  return h(
    'ol.stages',
    { 'aria-label': 'Stages' },
    end(sourceOf(pipeline), 'Source'),
    wire(rates.captured),
    stage('Capture', rates.captured, 'windows'),
    queue('WINDOWS', rates.derived),
    stage('Derive', rates.derived, 'windows'),
    queue('ROOTS', rates.assembled),
    stage('Assemble', rates.assembled, 'batches'),
    queue('DOCS', rates.documents),
    stage('Write', rates.documents, 'documents'),
    wire(rates.documents),
    end(targetOf(pipeline), 'Target'),
  );
}

function timeLeft(status) {
  const { roots, estimate, started } = status.snapshot;
  if (status.state !== 'SNAPSHOT') return 'Not running';
  const rate = ratesOf(status).copied || roots / secondsBetween(started);
  return estimate > roots && rate > 0 ? `About ${duration(Math.ceil((estimate - roots) / rate))} left` : 'Time left is not known yet';
}

function snapshotProgress(status) {
  const { roots, estimate } = status.snapshot;
  // The estimate is the catalog's, so the bar does not claim the end.
  const percent = estimate > 0 ? Math.min(99, Math.floor((100 * roots) / estimate)) : 0;
  return panel(
    { title: 'Full copy', actions: h('span.muted', timeLeft(status)) },
    padded(
      estimate > 0 &&
        h(
          '.progress',
          { role: 'progressbar', 'aria-label': 'Full copy', 'aria-valuenow': percent },
          h('div', { style: { width: `${percent}%` } }),
        ),
      h('div', estimate > 0 ? `${number(roots)} of about ${count(estimate, 'root')} (${percent}%)` : `${count(roots, 'root')} so far`),
    ),
  );
}

function plots(status) {
  const history = historyOf(status);
  const chart = (title, reading, value, format) =>
    panel(
      { title, actions: h('span.reading', reading) },
      plot({ label: title, points: history.map((sample) => [sample.time, value(sample)]), format, least: 1 }),
    );
  return h(
    '.halves',
    chart('Lag', lagText(status), (sample) => sample.lag, duration),
    chart('Throughput', `${number(ratesOf(status).documents)}/s`, (sample) => sample.rates.documents, number),
  );
}

function position(status) {
  const { snapshot, retentionLeftSeconds: retention } = status;
  return facts([
    ['Position', status.position ? h('code', status.position) : 'No change seen yet'],
    ['Commit to target', status.latencySeconds > 0 ? duration(status.latencySeconds) : 'Not measured yet'],
    retention != null && ['Retention left', duration(retention)],
    status.retainedBytes > 0 && ['Log retained', bytes(status.retainedBytes)],
    status.backlogBytes > 0 && ['Backlog in NATS', bytes(status.backlogBytes)],
    status.fanOuts > 0 && ['Fan-outs pending', number(status.fanOuts)],
    ['Rechecks waiting', number(queueOf(status, 'RECHECKS').messages)],
    snapshot?.finished && [
      'Last full copy',
      [`${count(snapshot.roots, 'root')} in ${duration(secondsBetween(snapshot.started, snapshot.finished))}, `, when(snapshot.finished)],
    ],
  ]);
}

export function overview({ pipeline, status }) {
  if (isUnknown(status)) return h('.panel', empty('warning', 'State and lag are unknown', 'They are shown again when the server answers.'));
  const { written, unchanged, deleted, skipped } = status.counters;
  return [
    status.snapshot && !status.snapshot.finished && snapshotProgress(status),
    h('.panel', stages(pipeline, status)),
    plots(status),
    h(
      '.halves.even',
      panel(
        { title: 'Documents' },
        padded(
          figures([
            ['Written', number(written)],
            ['Unchanged', number(unchanged)],
            ['Deleted', number(deleted)],
            ['Skipped', number(skipped), skipped > 0 && 'warning'],
          ]),
          h('p.help', 'Totals of the writers. A document that the target already holds is unchanged, and is not written again.'),
        ),
      ),
      panel({ title: 'Source' }, padded(position(status))),
    ),
  ];
}
