// Light or dark. Until the user chooses, the system decides.

import { redraw } from './dom.js';

const STORED = 'rootstream.theme';

const systemIsDark = matchMedia('(prefers-color-scheme: dark)');
systemIsDark.addEventListener('change', redraw);

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(STORED) ?? 'system';
}

export function isDark() {
  const { theme } = document.documentElement.dataset;
  return theme === 'system' ? systemIsDark.matches : theme === 'dark';
}

export function toggleTheme() {
  localStorage.setItem(STORED, isDark() ? 'light' : 'dark');
  applyTheme();
}
