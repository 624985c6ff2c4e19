// Signs in, and starts the console.

import * as admin from "./admin.js";
import { HostError } from "./http.js";
import { forgetKey, keepKey, sessionKey, takeNotice } from "./session.js";
import { showShell } from "./shell.js";
import { toast } from "./ui/feedback.js";
import { messageOf } from "./ui/format.js";
import { applyTheme } from "./ui/theme.js";
import { askForKey } from "./views/sign-in.js";

const codeInAddress = () => new URLSearchParams(location.hash.slice(1)).get("code");

/** @param {unknown} error */
const isRefusal = (error) => error instanceof HostError && error.status === 401;

/** Returns what went wrong, if anything. */
async function useLink() {
  const code = codeInAddress();
  if (code === null) return "";
  history.replaceState(null, "", location.pathname + location.search);
  try {
    keepKey((await admin.tradeCode(code)).key);
    return "";
  } catch (error) {
    return isRefusal(error) ? "This link has been used, or has expired." : messageOf(error);
  }
}

async function signIn() {
  let notice = (await useLink()) || takeNotice();
  const key = sessionKey();
  if (key) {
    try {
      const me = await admin.identify(key);
      return { me, notice };
    } catch (error) {
      if (isRefusal(error)) forgetKey();
      notice ||= isRefusal(error) ? "Your key has expired or was revoked." : messageOf(error);
    }
  }
  return { me: await askForKey(notice), notice: "" };
}

// A link that is pasted into an open console changes only the fragment.
addEventListener("hashchange", (event) => {
  if (codeInAddress() === null) return;
  event.stopImmediatePropagation();
  location.reload();
});

applyTheme();
const { me, notice } = await signIn();
showShell(me);
if (notice) toast(`${notice} You are still signed in as before.`);
