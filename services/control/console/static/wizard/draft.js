// The Query entity that the wizard is building, as plain data.

import { clone, parse, stringify } from '../lib/json.js';
import { newDestination, readDestination } from '../mapping/destination.js';
import { entityPayload, targetSide } from '../mapping/payload.js';
import { readMapping } from '../mapping/rows.js';

/** With an empty key, a level has the one that describe proposes. */
export const newLevel = (name) => ({ name, path: '', cardinality: 'MANY', query: '', key: [], parentLink: [], orderBy: [], emptyArray: '', children: [] });

export function newDraft(target) {
  return {
    name: '', group: '', root: newLevel('root'), options: {}, untracked: [], personalData: {}, snapshotOnly: false,
    destination: newDestination(target, ''), mapping: { rows: [], statics: [], key: [] },
  };
}

function readLevel({ name, path, cardinality, source, key, parentLink, orderBy, emptyArray, children = [] }) {
  const level = { name, path: path === name ? '' : path, cardinality, query: source.query, key, parentLink, orderBy, emptyArray, children: children.map(readLevel) };
  return { ...newLevel(name), ...clone(level) };
}

export function readDraft(target, saved) {
  const [{ model, untrackedTables = [], personalData = {}, entityType }, side] = saved.agentEntities;
  return {
    name: saved.entityName, group: saved.groupId === DEFAULT_GROUP ? '' : saved.groupId,
    root: readLevel(model.root), options: { ...model.options }, untracked: untrackedTables, personalData, snapshotOnly: Boolean(entityType.snapshotOnly),
    destination: readDestination(side), mapping: { ...readMapping(target, saved), key: model.root.key },
  };
}

export const DEFAULT_GROUP = '_default';

/** Every level with its parent and depth, each parent before its children. It walks described levels too. */
export function levelsOf(level, parent = null, depth = 0) {
  return [{ level, parent, depth }, ...(level.children ?? []).flatMap((child) => levelsOf(child, level, depth + 1))];
}

function levelPayload({ query, children, ...settings }) {
  return { ...settings, source: { type: 'Sql', query }, children: children.map(levelPayload) };
}

export function modelOf({ root, options }) {
  const depth = Math.max(...levelsOf(root).map((found) => found.depth));
  return { root: levelPayload(root), options: { ...options, maxDepth: depth > (options.maxDepth ?? 1) ? depth : options.maxDepth } };
}

export function payloadOf({ draft, saved, target }) {
  const source = {
    type: 'Query', entityType: { type: 'Source', snapshotOnly: draft.snapshotOnly },
    model: modelOf(draft), untrackedTables: draft.untracked, personalData: draft.personalData,
  };
  return entityPayload({ name: draft.name, group: draft.group, saved }, source, targetSide(target, draft.destination, draft.mapping));
}

/** Keeps a draft for as long as the browser's tab lives, so that a reload or a stray click loses nothing. */
export function draftStore(pipeline, saved) {
  const name = `rootstream.draft.${saved ? `${saved.entityId}.${saved.revision}` : pipeline.pipelineId}`;
  let ended = false;
  return {
    read: () => parse(sessionStorage.getItem(name) ?? 'null'),
    write: (draft) => ended || sessionStorage.setItem(name, stringify(draft)),
    end() {
      ended = true;
      sessionStorage.removeItem(name);
    },
  };
}
