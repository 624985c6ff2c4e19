// Works the console in headless Chromium, and notes whatever a page must never do.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { delimiter, join } from "node:path";

const { chromium } = createRequire(new URL("../clients/", import.meta.url))("playwright-core");

const TIMEOUT = 120_000;
const QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"];

export function launch() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const executablePath =
    process.env.CHROMIUM || names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  assert(executablePath, "Chromium is not on the PATH. Install it, or set CHROMIUM.");
  return chromium.launch({ executablePath, args: QUIET, timeout: TIMEOUT });
}

/** Waits until `scope` shows the text. */
export const shows = (scope, text) => scope.getByText(text).filter({ visible: true }).first().waitFor();

/** One user's tab, with storage of its own. */
export class Tab {
  /** Errors, policy violations, pop-ups and requests to other origins. */
  faults = [];

  static async open(browser, address) {
    const context = await browser.newContext();
    context.setDefaultTimeout(TIMEOUT);
    const tab = new Tab(await context.newPage());
    await tab.#watch(context, new URL(address).origin);
    const response = await tab.page.goto(address);
    assert.match(response.headers()["content-security-policy"], /default-src 'none'/);
    return tab;
  }

  constructor(page) {
    this.page = page;
    this.main = page.getByRole("main");
    this.dialog = page.getByRole("dialog");
  }

  async #watch(context, origin) {
    const note = (fault) => this.faults.push(fault);
    await context.exposeFunction("noteFault", note);
    await context.addInitScript(() => {
      addEventListener("securitypolicyviolation", (event) => noteFault(`violation of ${event.violatedDirective}`));
    });
    await context.route(
      (url) => url.origin !== origin,
      (route) => {
        note(`request to ${route.request().url()}`);
        return route.abort();
      },
    );
    context.on("page", (page) => note(`pop-up of ${page.url()}`));
    this.page.on("pageerror", (error) => note(error.stack));
    this.page.on("frameattached", () => note("a frame"));
    this.page.on("framenavigated", (frame) => {
      if (!frame.url().startsWith(`${origin}/console/`)) note(`navigation to ${frame.url()}`);
    });
    this.page.on("dialog", (dialog) => {
      note(`a script's ${dialog.type()}`);
      return dialog.dismiss();
    });
  }

  region = (name) => this.page.getByRole("region", { name });
  button = (name, scope = this.main) => scope.getByRole("button", { name, exact: true });
  link = (name, scope = this.main) => scope.getByRole("link", { name, exact: true });

  async signIn(key) {
    await this.page.getByLabel("Admin key").fill(key);
    await this.page.keyboard.press("Enter");
  }

  /** Goes to an address within the console, and waits until the view that was shown has been replaced. */
  async visit(path) {
    const before = await this.page.waitForSelector("main:not([aria-busy]) > div");
    await this.page.evaluate((hash) => {
      if (location.hash === hash) dispatchEvent(new HashChangeEvent("hashchange"));
      else location.hash = hash;
    }, `#/${path}`);
    await before.waitForElementState("hidden");
  }

  /** Reaches a control with the Tab key alone, and presses Enter. */
  async pressByKeyboard(control) {
    await control.waitFor();
    for (let presses = 0; !(await control.evaluate((element) => element === document.activeElement)); presses++) {
      assert(presses < 100, `the keyboard does not reach ${control}`);
      await this.page.keyboard.press("Tab");
    }
    await this.page.keyboard.press("Enter");
  }

  /** Drops a component and its grant on the page, and sends the form that opens. */
  async upload(name, wasm, grant) {
    const dataTransfer = await this.page.evaluateHandle(
      ([name, base64, grant]) => {
        const transfer = new DataTransfer();
        const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
        transfer.items.add(new File([bytes], `${name}.wasm`));
        transfer.items.add(new File([grant], `${name}.toml`));
        return transfer;
      },
      [name, wasm.toString("base64"), grant],
    );
    await this.main.dispatchEvent("drop", { dataTransfer });
    await this.button("Upload", this.dialog).click();
  }

  /** Starts a conversation. */
  async chatWith(agent) {
    await this.visit(`playground?agent=${agent}`);
    assert.equal(await this.main.getByRole("combobox", { name: "Agent" }).inputValue(), agent);
    await this.button("New chat").click();
  }

  /** Sends a message, and returns the reply once it is in this state. */
  async say({ text = "", data, files = [] }, state) {
    const replies = this.main.getByRole("article", { name: "Reply from" });
    const reply = replies.nth(await replies.count());
    if (data) {
      const box = this.main.getByLabel("JSON data");
      if (await box.isHidden()) await this.button("JSON").click();
      await box.fill(JSON.stringify(data));
    }
    if (files.length) await this.main.getByLabel("Attachments").setInputFiles(files);
    const message = this.main.getByRole("textbox", { name: "Message" });
    await message.fill(text);
    await message.press("Enter");
    await shows(reply.locator("footer"), state);
    return reply;
  }

  async openTimeline(reply) {
    await this.link("View timeline", reply).click();
    await this.region("Timeline").waitFor();
    return this.page.url().split("/").at(-1);
  }
}
