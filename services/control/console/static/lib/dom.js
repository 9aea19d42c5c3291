// A view is a function that describes the page with h. After every event and
// every answer it is called again, and the document is patched to match, so
// focus and scrolling survive. A string only ever becomes a text node or the
// value of an attribute.

const SVG = 'http://www.w3.org/2000/svg';

// These describe a control's present state, which its attributes do not.
const PROPERTIES = ['value', 'checked'];

class Description {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

/**
 * Describes an element: h('a.button', {href}, 'text', …). The props are optional.
 * Besides attributes and handlers they take key, a change of which makes a new
 * element; mounted, which is called with a new element; and style, an object.
 */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split('.');
  const props = content[0]?.constructor === Object ? { ...content.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(' ') || null;
  return new Description(tag || 'div', props, childrenOf(content));
}

// What is left out keeps its place as an empty text, so that its siblings keep theirs.
function childrenOf(content) {
  return content.flat(Infinity).map((child) => {
    if (child instanceof Description) return child;
    return child == null || child === false ? '' : String(child);
  });
}

const described = new WeakMap();

function patchChildren(parent, children, fresh) {
  children.forEach((child, i) => {
    const node = parent.childNodes[i];
    if (node && fits(node, child)) {
      patch(node, child, fresh);
      return;
    }
    const made = create(parent, child, fresh);
    if (node) node.replaceWith(made);
    else parent.append(made);
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

function fits(node, child) {
  const was = described.get(node);
  return typeof child === 'string' ? !was : was?.tag === child.tag && was.props.key === child.props.key;
}

function create(parent, child, fresh) {
  if (typeof child === 'string') return document.createTextNode(child);
  const drawn = child.tag === 'svg' || parent.namespaceURI === SVG;
  const node = drawn ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
  patch(node, child, fresh);
  if (child.props.mounted) fresh.push(() => child.props.mounted(node));
  return node;
}

function patch(node, child, fresh) {
  if (typeof child === 'string') {
    if (node.data !== child) node.data = child;
    return;
  }
  const was = described.get(node)?.props ?? {};
  described.set(node, child);
  for (const name of Object.keys({ ...was, ...child.props })) {
    if (was[name] !== child.props[name]) setProp(node, name, child.props[name]);
  }
  patchChildren(node, child.children, fresh);
  for (const name of PROPERTIES) {
    if (name in child.props && node[name] !== child.props[name]) node[name] = child.props[name];
  }
}

function setProp(node, name, value) {
  if (name === 'key' || name === 'mounted' || PROPERTIES.includes(name)) return;
  if (name.startsWith('on')) node[name] = value ? redrawingAfter(value) : null;
  else if (name === 'style') Object.assign(node.style, value);
  else if (value == null || value === false) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? '' : value);
}

function redrawingAfter(handler) {
  return (event) => {
    const result = handler(event);
    if (result instanceof Promise) result.finally(redraw);
    redraw();
  };
}

let draw = () => {};
let due = false;

/** Keeps an element's content equal to a view. */
export function mount(root, view) {
  draw = () => {
    const fresh = [];
    patchChildren(root, childrenOf([view()]), fresh);
    fresh.forEach((mounted) => mounted());
  };
  redraw();
}

/** Has the view drawn again before the next frame. */
export function redraw() {
  if (due) return;
  due = true;
  requestAnimationFrame(() => {
    due = false;
    draw();
  });
}

/** Calls back once the changes made so far are in the document. */
export function afterDraw(callback) {
  redraw();
  requestAnimationFrame(callback);
}
