// Draws which table reaches the root by which join: a tree with the root's table on the left.

import { h } from '../lib/dom.js';
import { tableName, words } from '../lib/format.js';

const BOX = { width: 250, height: 64 };
const GAP = { x: 56, y: 12 };

const clipped = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

// The clock is drawn like a table, once for each comparison with it.
const clockOccurrence = ({ paths: [path, ...otherPaths], ...use }) => ({ ...use, path, otherPaths, tracked: true, reaches: true });

// Finds the occurrence that a path leads to first. Views, CTEs and branches can repeat an alias, and the rest of the path then decides.
function nextOf(occurrence, occurrences) {
  const path = occurrence.refreshesAll ? [] : occurrence.path;
  for (const [i, { level, alias }] of path.entries()) {
    const named = occurrences.filter((other) => other !== occurrence && other.level === level && other.alias === alias);
    const rest = JSON.stringify(path.slice(i + 1));
    // Only a shorter path will do, so that the picture has no circle.
    const found = named.find((other) => JSON.stringify(other.path) === rest) ?? named.find((other) => other.path.length < path.length);
    if (found) return found;
  }
  return undefined;
}

// Gives each occurrence a column by its distance from the root and a row. A parent is level with its first child.
function arrange(occurrences) {
  const next = new Map(occurrences.map((occurrence) => [occurrence, nextOf(occurrence, occurrences)]));
  const boxes = [];
  let rows = 0;
  function place(occurrence, column, parent) {
    const box = { occurrence, parent, x: column * (BOX.width + GAP.x), y: rows * (BOX.height + GAP.y) };
    boxes.push(box);
    const children = occurrences.filter((other) => next.get(other) === occurrence);
    if (children.length === 0) rows++;
    children.forEach((child) => place(child, column + 1, box));
  }
  const leads = (occurrence) => occurrence.reaches && !occurrence.refreshesAll;
  occurrences.filter((occurrence) => !next.get(occurrence)).forEach((occurrence) => place(occurrence, leads(occurrence) ? 0 : 1));
  return boxes;
}

function conditionOf(alias, step) {
  const equalities = step.from.map((column, i) => `${alias}.${column} = ${step.alias}.${step.to[i]}`).join(' AND ');
  return step.condition || equalities || `every row of ${step.alias}`;
}

function joinOf({ alias, path, reaches, refreshesAll }) {
  if (refreshesAll) return 'Refreshes every document';
  if (!reaches) return 'No way to the root';
  return path.length > 0 ? conditionOf(alias, path[0]) : 'Gives the root key';
}

function pathInWords(alias, path) {
  const steps = path.map((step, i) => {
    const condition = conditionOf(i === 0 ? alias : path[i - 1].alias, step);
    const text = step.via === 'SIBLINGS' ? `the other rows of its group, by ${condition}` : condition;
    return step.repeats ? `${text}, and on through the recursion` : text;
  });
  return steps.join(', then ') || 'it gives the root key';
}

const pathsOf = ({ path, otherPaths = [], reaches, refreshesAll }) => (reaches && !refreshesAll ? [path, ...otherPaths] : []);

function nameOf({ table, alias }) {
  if (!table) return 'The clock';
  return tableName(table) + (alias === table.name ? '' : ` ${alias}`);
}

function partOf(occurrence) {
  const { level, role, tracked, path, view, table } = occurrence;
  const routes = pathsOf(occurrence).length;
  const parts = [level, view && `view ${view}`, table && words(path[0]?.via || role).toLowerCase(), routes > 1 && `${routes} routes`];
  return [...parts, !tracked && 'untracked'].filter(Boolean).join(' · ');
}

function edge({ x, y, parent }) {
  const tipX = parent.x + BOX.width + 2;
  const tipY = parent.y + BOX.height / 2;
  const middle = x - GAP.x / 2;
  const fromY = y + BOX.height / 2;
  return h('path', { d: `M${x} ${fromY}H${middle}V${tipY}H${tipX}m6 -4l-6 4l6 4` });
}

function kindOf({ occurrence, parent }) {
  if (!occurrence.tracked) return 'untracked';
  if (occurrence.refreshesAll) return 'refreshing';
  if (!occurrence.reaches) return 'stranded';
  return !parent && 'anchor';
}

function drawBox(box) {
  const { occurrence, x, y } = box;
  const name = nameOf(occurrence);
  const part = partOf(occurrence);
  const join = joinOf(occurrence);
  return h(
    'g',
    { class: kindOf(box) },
    h('title', `${name} (${part}): ${join}`),
    box.parent && edge(box),
    h('rect', { x, y, ...BOX, rx: 8 }),
    h('text.lineage-table', { x: x + 12, y: y + 20 }, clipped(name, 28)),
    h('text', { x: x + 12, y: y + 36 }, clipped(part, 40)),
    h('text', { x: x + 12, y: y + 53, class: box.parent && 'lineage-join' }, clipped(join, 36)),
  );
}

// A box has room for one short step. The routes that begin with more than an equality are written out below the picture.
function routeList(occurrences) {
  const isPlain = ([first]) => !first || !(first.condition || first.repeats || first.via === 'SIBLINGS');
  const items = occurrences.flatMap((occurrence) => {
    const paths = pathsOf(occurrence);
    if (!occurrence.tracked || (paths.length < 2 && paths.every(isPlain))) return [];
    return paths.map((path) => h('li', h('span.label', nameOf(occurrence)), ' ', h('code', pathInWords(occurrence.alias, path))));
  });
  return items.length > 0 && h('ul.lineage-routes', { 'aria-label': 'Routes' }, items);
}

/** Draws the lineage and the clock of a description. */
export function lineage({ lineage: tables, clock = [] }) {
  const occurrences = [...tables, ...clock.map(clockOccurrence)];
  const boxes = arrange(occurrences);
  const width = Math.max(...boxes.map((box) => box.x)) + BOX.width + 2;
  const height = Math.max(...boxes.map((box) => box.y)) + BOX.height + 2;
  const size = { width, height, viewBox: `-1 -1 ${width} ${height}` };
  return [
    h('.scroll', { tabindex: 0 }, h('svg.lineage', { ...size, role: 'group', 'aria-label': 'Lineage' }, boxes.map(drawBox))),
    routeList(occurrences),
  ];
}
