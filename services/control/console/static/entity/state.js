// An entity's state, in words and colours.

import { h } from '../lib/dom.js';
import { badge } from '../ui/feedback.js';

const STATES = {
  FAILED: { label: 'Failed', tone: 'error', standing: 'attention' },
  HELD: { label: 'Held', tone: 'warning', standing: 'attention' },
  DEGRADED: { label: 'Degraded', tone: 'warning', standing: 'attention' },
  SNAPSHOT: { label: 'Copying', tone: 'info', standing: 'active' },
  RUNNING: { label: 'Running', tone: 'ok', standing: 'active' },
  COMPLETED: { label: 'Completed', tone: 'ok', standing: 'active' },
  STOPPED: { label: 'Paused', standing: 'paused' },
};

/** The broad classes of state by which a list is filtered. */
export const STANDINGS = [
  { value: 'active', label: 'Active' },
  { value: 'attention', label: 'Needs attention', tone: 'error' },
  { value: 'paused', label: 'Paused' },
];

export const isStopped = (status) => status.state === 'STOPPED';

export const standingOf = (status) => (status.error ? 'attention' : STATES[status.state].standing);

export const isTable = (status) => status.kind === 'SingleTable';

export const kindOf = (status) => (isTable(status) ? 'Table' : 'Query') + (status.snapshotOnly ? ', snapshot only' : '');

export const stateBadge = ({ state }) => h('span.badge.state', { class: STATES[state].tone }, STATES[state].label);

/** How many entities are in each state, the worst first. */
export function stateSummary(statuses) {
  if (statuses.length === 0) return h('span.muted', 'None');
  const byState = Map.groupBy(statuses, (status) => status.state);
  return h('.badges', Object.entries(STATES).map(([state, { label, tone }]) => byState.has(state) && badge(`${byState.get(state).length} ${label.toLowerCase()}`, tone)));
}
