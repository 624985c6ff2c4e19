// Light or dark. The system decides until the user picks the other.

const STORED = "agentyard.theme";

const systemTheme = () => (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");

export function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.getItem(STORED) ?? "";
}

export function toggleTheme() {
  const next = (localStorage.getItem(STORED) ?? systemTheme()) === "dark" ? "light" : "dark";
  if (next === systemTheme()) localStorage.removeItem(STORED);
  else localStorage.setItem(STORED, next);
  applyTheme();
}
