// Uses the console as an operator and as a tenant. Usage: node console.mjs LINK TENANT_KEY PROBE_WASM
// The host serves echo, ordering and probe with no grants. TENANT_KEY is an admin key of the tenant `acme`.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { launch, shows, Tab } from "./tab.mjs";

const [link, tenantKey, probePath] = process.argv.slice(2);
assert(probePath, "usage: node console.mjs LINK TENANT_KEY PROBE_WASM");
const probe = readFileSync(probePath);

const MARKUP = '<img src=x onerror="noteFault(1)">';
const SCRIPT = '<script>noteFault("a file ran")</script>';

const steps = (...list) => ({ data: { steps: list } });

/** The probe with other texts of the same lengths, so that its card and its stderr can hold markup. */
function probeSaying(texts) {
  let bytes = probe.toString("latin1");
  for (const [before, after] of Object.entries(texts)) {
    assert(bytes.includes(before) && after.length <= before.length, `cannot replace "${before}" in the probe`);
    bytes = bytes.replaceAll(before, after.padEnd(before.length));
  }
  return Buffer.from(bytes, "latin1");
}

async function showsInert(tab, scope, ...texts) {
  for (const text of texts) await shows(scope, text);
  assert.equal(await tab.page.locator("body").locator("img, xmp, script, iframe, object, embed").count(), 0);
}

const browser = await launch();
const operator = await Tab.open(browser, link);
const tenant = await Tab.open(browser, link.split("#")[0]);
let operatorsTask;

/** In order: later ones use what earlier ones left. */
const SCENARIOS = {
  async "the link signs the operator in, and a key the tenant"() {
    for (const name of ["echo", "ordering", "probe"]) {
      await shows(operator.main.getByRole("listitem").filter({ has: operator.link(name, operator.page) }), "Serving");
    }
    assert(!operator.page.url().includes("code="), "the code stays in the address");
    await tenant.signIn("wrong");
    await shows(tenant.main, "does not know this key");
    await tenant.signIn(tenantKey);
    await shows(tenant.main, "No agents yet");
  },

  async "a link works once"() {
    const stranger = await Tab.open(browser, link);
    await shows(stranger.main, "This link has been used");
    await stranger.page.context().close();
  },

  async "an upload that cannot load says why"() {
    await tenant.upload("typo", probe, "[limts]\n");
    await shows(tenant.dialog.getByRole("alert"), "limits");
    await tenant.page.keyboard.press("Escape");
    await tenant.dialog.waitFor({ state: "hidden" });
  },

  async "a tenant's upload waits until the operator approves it, by keyboard"() {
    await tenant.upload("thrifty", probe, "[limits]\nfuel = 5_000_000\n");
    await shows(tenant.region("Limits"), "5,000,000");
    await tenant.upload("front", probe, 'public = true\n\n[[peers]]\nagent = "thrifty"\n');
    await shows(tenant.region("waiting for the operator's approval"), "calls from anyone");
    assert.equal(await tenant.button("Approve").count(), 0);

    await operator.pressByKeyboard(operator.link("Review acme/front"));
    await operator.pressByKeyboard(operator.button("Approve", operator.region("Version 1 is waiting")));
    await shows(operator.dialog, "calls from anyone");
    await operator.pressByKeyboard(operator.button("Approve", operator.dialog));
    await shows(operator.region("Versions"), "Live");
    await shows(tenant.region("Permissions"), "thrifty");
  },

  async "a chat goes through INPUT_REQUIRED"() {
    await operator.chatWith("ordering");
    await shows(await operator.say({ text: "mugs" }, "Input required"), "What quantity of mugs");
    const reply = await operator.say({ text: "3" }, "Completed");
    await shows(reply, "Ordered 3 x mugs");
    operatorsTask = await operator.openTimeline(reply);
    await shows(operator.region("Timeline"), "2 turns");
  },

  async "a reply streams while its task runs, and can be canceled"() {
    await operator.chatWith("probe");
    const reply = await operator.say(steps({ do: "chunks", count: 4 }, { do: "sleep", ms: 600_000 }), "Working");
    await shows(reply, "0123");
    await operator.button("Cancel task").click();
    await shows(reply, "Canceled");
  },

  async "a refused request shows its cause and the lines that would allow it"() {
    const url = new URL("/healthz", link).href;
    await operator.openTimeline(await operator.say(steps({ do: "fetch", url }), "Completed"));
    const cause = operator.region("What went wrong");
    await shows(cause, `GET ${url}: no [[http]] rule allows`);
    await shows(cause, `url = "${url}"`);
  },

  async "a search leads to the cause of an out-of-fuel task"() {
    await tenant.chatWith("acme/thrifty");
    await tenant.say({ text: "needle", ...steps({ do: "spin" }) }, "Failed");
    await tenant.say(steps({ do: "count" }), "Completed");
    await tenant.visit("tasks");
    await shows(tenant.main.getByRole("table"), "Completed");
    await tenant.page.keyboard.press("/");
    await tenant.page.keyboard.type("needle");
    await tenant.main.getByRole("cell", { name: "Completed" }).waitFor({ state: "hidden" });
    await tenant.main.getByRole("table").getByRole("link").click();
    await shows(tenant.region("Why it did not complete"), /out of fuel.*5000000/);
  },

  async "a child's failure shows in its parent's timeline"() {
    await tenant.chatWith("acme/front");
    const call = { do: "call", agent: "thrifty", steps: [{ do: "spin" }] };
    await tenant.openTimeline(await tenant.say(steps(call), "Completed"));
    await shows(tenant.region("What went wrong"), "out of fuel");
    await shows(tenant.region("Timeline"), "acme/thrifty");
    await tenant.link("acme/thrifty", tenant.region("Delegation")).click();
    await shows(tenant.region("Summary"), "Parent");
  },

  async "markup in cards, messages and logs stays text"() {
    const [title, logged] = ["<xmp>", "<img src=log>"];
    const description = "Tries the host's limits and this agent's grant.";
    await tenant.upload("marked", probeSaying({ Probe: title, [description]: MARKUP, "probe panicked": logged }), "");
    await showsInert(tenant, tenant.main, title, MARKUP);
    await tenant.chatWith("acme/marked");
    await showsInert(tenant, tenant.main, title, MARKUP);
    const task = await tenant.openTimeline(await tenant.say({ text: MARKUP, ...steps({ do: "panic" }) }, "Failed"));

    await operator.visit(`tasks/${task}`);
    await showsInert(operator, operator.region("Timeline"), MARKUP, logged);
    await showsInert(operator, operator.region("Why it did not complete"), logged);
    await operator.visit("agents/acme/marked");
    await showsInert(operator, operator.region(/^Log$/), logged);
    await operator.visit("agents");
    await showsInert(operator, operator.main, title, MARKUP);
    await operator.chatWith("echo");
    const reply = await operator.say({ text: MARKUP, data: { [title]: logged } }, "Completed");
    await showsInert(operator, reply, MARKUP, title, logged);
  },

  async "a file artifact is saved, and never opened"() {
    const files = [
      { name: "<xmp>.html", mimeType: "text/html", buffer: Buffer.from(SCRIPT) },
      {
        name: "picture.svg",
        mimeType: "image/svg+xml",
        buffer: Buffer.from(`<svg xmlns="http://www.w3.org/2000/svg">${SCRIPT}</svg>`),
      },
    ];
    const reply = await operator.say({ files }, "Completed");
    // A blob's URL has the console's origin, so its type decides whether it would run if it were opened.
    const types = await operator.page.evaluateHandle(() => {
      const [types, create] = [[], URL.createObjectURL];
      URL.createObjectURL = (blob) => {
        types.push(blob.type);
        return create(blob);
      };
      return types;
    });
    for (const { name, buffer } of files) {
      await showsInert(operator, reply, name);
      const save = operator.button(`Download ${name}`, reply);
      const [download] = await Promise.all([operator.page.waitForEvent("download"), save.click()]);
      assert.deepEqual(readFileSync(await download.path()), buffer);
    }
    assert.deepEqual(await types.jsonValue(), ["application/octet-stream", "application/octet-stream"]);
  },

  async "a key is shown once, and can be revoked"() {
    await tenant.visit("keys");
    await tenant.button("New key").click();
    await tenant.dialog.getByLabel("Name").fill("shop");
    await tenant.button("Create key", tenant.dialog).click();
    const key = await tenant.dialog.locator("pre").innerText();
    const status = async () =>
      (await fetch(new URL("../admin/me", link), { headers: { Authorization: `Bearer ${key}` } })).status;
    assert.equal(await status(), 200);
    await tenant.button("Done", tenant.dialog).click();
    await tenant.button("Revoke shop").click();
    await tenant.button("Revoke", tenant.dialog).click();
    await tenant.button("Revoke shop").waitFor({ state: "detached" });
    assert.equal(await status(), 401);
  },

  async "a tenant sees only its own"() {
    for (const view of ["agents", "playground", "tasks", "usage", "audit"]) {
      const others = view === "audit" ? /healthz/ : /ordering/;
      await operator.visit(view);
      assert.match(await operator.main.textContent(), others, view);
      await tenant.visit(view);
      assert.match(await tenant.main.textContent(), /acme\/thrifty/, view);
      assert.doesNotMatch(await tenant.main.textContent(), others, view);
    }
    assert.equal(await tenant.link("Tenants", tenant.page).count(), 0);
    for (const path of [`tasks/${operatorsTask}`, "agents/-/ordering"]) {
      await tenant.visit(path);
      await shows(tenant.main, "This page did not load");
    }
  },

  async "every view fits a narrow screen"() {
    await operator.page.setViewportSize({ width: 390, height: 800 });
    const views = ["agents", "playground", "tasks", "usage", "keys", "tenants", "audit"];
    for (const path of [...views, "agents/acme/front", `tasks/${operatorsTask}`]) {
      await operator.visit(path);
      assert.doesNotMatch(await operator.page.title(), /did not load|Not found/, path);
      assert(await operator.page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), path);
    }
  },

  async "signing out forgets the key"() {
    await operator.button("Sign out", operator.page).click();
    await shows(operator.main, "Sign in to the console");
    assert.equal(await operator.page.evaluate(() => sessionStorage.getItem("agentyard.key")), null);
  },
};

try {
  for (const [name, run] of Object.entries(SCENARIOS)) {
    console.log(name);
    await run();
    assert.deepEqual([...operator.faults, ...tenant.faults], []);
  }
} catch (error) {
  for (const [user, { page, faults }] of Object.entries({ operator, tenant })) {
    const text = await page.locator("body").ariaSnapshot().catch(String);
    console.error(`--- The ${user}'s tab, at ${page.url()}\n${text}\n${faults.join("\n")}`);
  }
  throw error;
} finally {
  await browser.close();
}
