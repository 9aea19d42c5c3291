// Who is signed in. The token is kept in the browser's storage, so that a
// bookmark or a second tab opens signed in.

import { redraw } from './dom.js';

const STORED = 'rootstream.token';

/** Each role includes those before it. */
export const ROLES = ['Viewer', 'Manager', 'Super Admin'];

/** The caller is null until the server has said whose the token is. */
export const session = { token: localStorage.getItem(STORED), caller: null, notice: '' };

export function remember(token) {
  localStorage.setItem(STORED, token);
  Object.assign(session, { token, caller: null, notice: '' });
  redraw();
}

/** Signs out, and drops unsaved drafts. The notice is shown on the sign-in page. */
export function forget(notice = '') {
  localStorage.removeItem(STORED);
  if (!notice) sessionStorage.clear();
  Object.assign(session, { token: null, caller: null, notice });
  redraw();
}

/** Takes the token from a sign-in link, and takes it out of the address. */
export function acceptLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (!token) return;
  history.replaceState(null, '', location.pathname + location.search);
  remember(token);
}

export const hasRole = (role) => ROLES.indexOf(session.caller?.role) >= ROLES.indexOf(role);
export const isManager = () => hasRole('Manager');
export const isAdmin = () => hasRole('Super Admin');
