// The kinds of source and target.

import { h } from '../lib/dom.js';
import { icon } from '../ui/icons.js';

const SQL_SERVER = { mark: 'MS', hue: 'violet', example: 'sqlserver://user:password@host:1433?database=shop' };
const NATS = { hue: 'green', example: 'nats://token@host:4222', ownServer: true };

export const CONNECTORS = {
  'sqlserver-cdc': { name: 'SQL Server CDC', ...SQL_SERVER },
  'sqlserver-ct': { name: 'SQL Server Change Tracking', ...SQL_SERVER },
  sqlserver: { name: 'SQL Server', ...SQL_SERVER },
  postgres: { name: 'PostgreSQL', mark: 'PG', hue: 'blue', example: 'postgres://user:password@host:5432/shop' },
  sqlite: { name: 'SQLite', mark: 'SL', hue: 'blue', example: '/var/lib/shop.db' },
  couchbase: { name: 'Couchbase', mark: 'CB', hue: 'red', example: 'couchbase://host' },
  'nats-kv': { name: 'NATS KV', mark: 'KV', ...NATS },
  feed: { name: 'Change feed', mark: 'CF', ...NATS },
};

export const TYPES = {
  SOURCE: ['sqlserver-cdc', 'sqlserver-ct', 'postgres', 'sqlite'],
  TARGET: ['couchbase', 'sqlserver', 'postgres', 'nats-kv', 'feed'],
};

export const agentOf = (pipeline, side) => pipeline.agents.find((agent) => agent.agentType === side);
export const sourceOf = (pipeline) => agentOf(pipeline, 'SOURCE');
export const targetOf = (pipeline) => agentOf(pipeline, 'TARGET');
export const isConnected = (pipeline) => Boolean(sourceOf(pipeline) && targetOf(pipeline));

export const holdsDocuments = ({ type }) => type === 'couchbase' || type === 'nats-kv';
export const holdsTables = ({ type }) => type === 'sqlserver' || type === 'postgres';

/** A feed keeps nothing that could be read or compared. */
export const keepsData = ({ type }) => type !== 'feed';

export function logo({ type }) {
  const { name, mark, hue } = CONNECTORS[type];
  return h('span.logo', { class: `logo-${hue}`, title: name, 'aria-hidden': 'true' }, mark);
}

export const connector = (agent) => h('span.connector', logo(agent), CONNECTORS[agent.type].name);

/** A pipeline's source, an arrow, and its target. */
export function route(pipeline) {
  const [source, target] = [sourceOf(pipeline), targetOf(pipeline)];
  return h('span.route', source ? connector(source) : 'No source', icon('arrow'), target ? connector(target) : 'No target');
}
