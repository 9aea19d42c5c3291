// Light or dark. Until the user chooses, the system decides.

const STORED = 'rootstream.theme';

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(STORED) ?? 'system';
}

export function isDark() {
  const { theme } = document.documentElement.dataset;
  return theme === 'system' ? matchMedia('(prefers-color-scheme: dark)').matches : theme === 'dark';
}

export function toggleTheme() {
  localStorage.setItem(STORED, isDark() ? 'light' : 'dark');
  applyTheme();
}
