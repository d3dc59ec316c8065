// The token goes from a dialog to this tab's storage to a header, and never into a URL.

const KEY = "ryushift token";
const dialog = document.getElementById("sign-in");
const input = dialog.querySelector("input");

export function credentials() {
  const token = sessionStorage.getItem(KEY);
  if (!token) return {};
  // A header holds bytes, one to a character.
  return { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` };
}

export function askForToken() {
  if (!dialog.open) {
    dialog.querySelector("[role=alert]").hidden = !sessionStorage.getItem(KEY);
    dialog.showModal();
  }
  return new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
}

dialog.addEventListener("submit", () => {
  sessionStorage.setItem(KEY, input.value.trim());
  input.value = "";
});
