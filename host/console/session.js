// The key that this tab is signed in with.

const KEY = "agentyard.key";
const NOTICE = "agentyard.notice";

export const sessionKey = () => sessionStorage.getItem(KEY);

/** @param {string} key */
export function keepKey(key) {
  sessionStorage.setItem(KEY, key);
}

export function forgetKey() {
  sessionStorage.removeItem(KEY);
}

/** Reloads, so that nothing that the key could see stays in memory. */
export function endSession(notice = "") {
  forgetKey();
  sessionStorage.setItem(NOTICE, notice);
  location.reload();
}

/** Why the last session ended. */
export function takeNotice() {
  const notice = sessionStorage.getItem(NOTICE) ?? "";
  sessionStorage.removeItem(NOTICE);
  return notice;
}
