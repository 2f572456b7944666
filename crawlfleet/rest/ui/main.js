// Refreshes the page while it is visible, and sends what its forms and buttons ask for.

import { call, newId, setToken, Unauthorized } from "./api.js";
import { domainRequest, showHealth, showOverview } from "./views.js";

const REFRESH_MS = 2000;
const NOTICE_MS = 8000;
const main = document.querySelector("main");
const { "sign-in": signIn, start, rule } = document.forms;
let refreshTimer, noticeTimer;

async function refresh() {
  try {
    if (!document.hidden) {
      showOverview(await call("overview"));
      [main.hidden, signIn.hidden] = [false, true];
    }
  } catch (error) {
    if (error instanceof Unauthorized) {
      [main.hidden, signIn.hidden] = [true, false];
      showHealth("signed out", "");
      if (error.message) notify(error.message, "bad");
      return;
    }
    showHealth("no answer from the REST service", "bad");
    main.classList.add("stale");
  }
  refreshIn(REFRESH_MS);
}

function refreshIn(ms) {
  clearTimeout(refreshTimer);
  refreshTimer = setTimeout(refresh, ms);
}

function notify(text, tone) {
  const notice = document.getElementById("notice");
  Object.assign(notice, { textContent: text, className: tone, hidden: false });
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => { notice.hidden = true; }, NOTICE_MS);
}

// Resolves to whether Kafka has the request.
async function send(button, request, done) {
  button.disabled = true;
  try {
    const reply = await call("feed", request.action ? { ...request, uuid: newId() } : request);
    if (reply?.poll_id) notify("Sent, but no monitor has answered yet.", "warn");
    else notify(done, "good");
    refreshIn(600);
    return true;
  } catch (error) {
    notify(error.message, "bad");
    return false;
  } finally {
    button.disabled = false;
  }
}

function onSubmit(form, handle) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    handle(Object.fromEntries(new FormData(form)), event.submitter);
  });
}

onSubmit(signIn, ({ token }) => {
  setToken(token.trim());
  signIn.reset();
  refresh();
});

onSubmit(start, async (fields, button) => {
  const request = {
    urls: fields.urls.trim().split(/\s+/),
    appid: fields.appid,
    crawlid: fields.crawlid || `crawl-${newId()}`,
    spiderid: fields.spiderid,
    maxdepth: Number(fields.maxdepth || -1),
    max_pages: Number(fields.max_pages),
    same_site: "same_site" in fields,
  };
  if (await send(button, request, `Sent the crawl ${request.crawlid}.`)) {
    start.urls.value = start.crawlid.value = "";
  }
});

onSubmit(rule, async ({ domain, rate }, button) => {
  if (!rule.domain.reportValidity()) return;
  const name = domain.trim();
  const sent = button.name === "ban"
    ? send(button, domainRequest("blacklist-update", name), `Banned ${name}.`)
    : send(button, { ...domainRequest("domain-update", name), rate }, `Limited ${name}.`);
  if (await sent) rule.reset();
});

main.addEventListener("click", ({ target }) => {
  if (!target.dataset.request) return;
  const request = JSON.parse(target.dataset.request);
  const question = `Stop ${request.crawlid}, and drop all that it has waiting?`;
  if (request.action !== "stop" || confirm(question)) {
    send(target, request, `${target.textContent}: done for ${request.crawlid ?? request.domain}.`);
  }
});

document.addEventListener("visibilitychange", () => refreshIn(0));
refresh();
