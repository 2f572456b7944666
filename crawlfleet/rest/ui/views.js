// Draws an overview.

import { chart } from "./chart.js";
import { duration, h, number, show, table } from "./dom.js";

const DOMAIN_ROWS = 25;
const RESULT_ROWS = 6;
const APPID = "dashboard";

export function showHealth(text, tone) {
  show("health", text);
  document.getElementById("health").className = `badge ${tone}`;
}

export function showOverview({ time, causes, activity, lags, kafka_connected }) {
  if (causes.some((cause) => cause.stalls)) showHealth("needs attention", "bad");
  else showHealth(activity.open_crawls ? "crawling" : "idle", "good");
  show("stalls", causes.filter((cause) => cause.stalls).map(sentence));
  show("brakes", causes.filter((cause) => !cause.stalls).map(sentence));
  document.querySelector("main").classList.toggle("stale", !activity);
  show("lags", table(lags, kafka_connected ? "No consumer groups." : "Kafka is away.", [
    ["Group", "text", (lag) => h("span", { title: `on ${lag.topic}` }, lag.group)],
    ["Behind", "number", (lag) => number(lag.records)],
  ]));
  if (!activity) return;
  showFigures(activity);
  showCrawls(activity);
  show("chart", chart(activity.latest.pace));
  showStatuses(activity);
  showDomains(activity);
  showServices(activity.services);
  showResults("failures", activity.latest.failures, time, "No failures.");
  showResults("pages", activity.latest.pages, time, "No pages yet.");
}

const badge = (text, tone) => h("span", { class: `badge ${tone}` }, text);
const pair = (main, minor) => [h("div", { title: main }, main), h("small", { title: minor }, minor)];
const lastHour = (tallies) => Object.entries(tallies).map(([name, tally]) => [name, tally[3600]]);
const total = (tallies) => lastHour(tallies).reduce((sum, [, count]) => sum + count, 0);

// main.js sends the request when the button is clicked.
const button = (label, request) => h("button", { "data-request": JSON.stringify(request) }, label);

export const domainRequest = (action, domain) => ({ action, domain, appid: APPID });

function sentence({ message }) {
  return h("li", {}, message.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part)));
}

function toneOf(outcome) {
  if (/^[123]/.test(outcome)) return "good";
  return outcome.startsWith("4") ? "warn" : "bad";
}

function showFigures(activity) {
  const figures = {
    "Pages per second": activity.pages_per_second,
    "Open crawls": activity.open_crawls,
    "Queued": activity.queued,
    "Crawlers": activity.services.filter((node) => node.role === "crawler").length,
    "Pages, last hour": total(activity.statuses),
    "Failed, last hour": total(activity.failure_kinds),
  };
  show("figures", Object.entries(figures).map(([name, value]) =>
    h("div", { class: "card" }, h("dt", {}, name), h("dd", {}, number(value)))));
}

function showCrawls({ crawls, open_crawls }) {
  const listed = crawls.filter((crawl) => crawl.open).length;
  show("crawls-note", listed < open_crawls ? `${listed} of ${number(open_crawls)} open ones` : "");
  const tones = { running: "busy", paused: "warn", finished: "good" };
  show("crawls", table(crawls, "No crawls yet. Start one here, or with crawlfleet feed.", [
    ["Crawl", "text", (c) => pair(c.crawlid, `${c.appid} · ${c.spiderid}`)],
    ["State", "", (c) => badge(c.state, tones[c.state] ?? "")],
    ["Progress", "optional", progress],
    ["Pages", "number", (c) => number(c.crawled)],
    ["Failed", "number", (c) => number(c.failed)],
    ["Waiting", "number", (c) => number(c.pending + c.spilled)],
    ["Domains", "number optional", (c) => number(c.domains)],
    ["Time", "number optional", (c) => duration(c.seconds)],
    ["", "actions", crawlButtons],
  ]));
}

function progress(crawl) {
  const done = crawl.crawled + crawl.failed;
  const known = done + crawl.pending + crawl.spilled + crawl.in_flight;
  const title = `${number(done)} of the ${number(known)} known so far`;
  const counts = crawl.open || crawl.state === "finished";
  return counts && h("progress", { value: known ? done : 1, max: known || 1, title });
}

function crawlButtons({ appid, crawlid, spiderid, state, open }) {
  const act = (label) => button(label, { action: label.toLowerCase(), appid, crawlid, spiderid });
  return open && [act(state === "paused" ? "Resume" : "Pause"), act("Stop")];
}

function showStatuses({ statuses, failure_kinds }) {
  const counts = [...lastHour(statuses), ...lastHour(failure_kinds)].filter(([, count]) => count);
  const max = Math.max(...counts.map(([, count]) => count));
  show("statuses", counts.length
    ? counts.map(([name, value]) => [
      badge(name, toneOf(name)), h("progress", { value, max }), h("span", {}, number(value)),
    ]).flat()
    : h("p", { class: "empty" }, "Nothing fetched in the last hour."));
}

function showDomains({ domains, bans, limits }) {
  const tones = { banned: "bad", no_crawler: "bad", back_off: "warn", retry_after: "warn" };
  show("domains", table(domains.slice(0, DOMAIN_ROWS), "Nothing is waiting.", [
    ["Domain", "text", (d) => pair(d.domain, d.crawlid)],
    ["Waiting", "number", (d) => number(d.pending)],
    ["Hits/seconds", "", (d) => (d.reason === "banned" ? "–" : d.rate)],
    ["Held back by", "", (d) => badge(d.held_by, tones[d.reason] ?? "")],
  ]));
  const rule = (text, label, action, domain) =>
    h("span", { class: "rule" }, text, button(label, domainRequest(action, domain)));
  show("rules",
    bans.map((domain) => rule(`${domain}: banned`, "Lift", "blacklist-remove", domain)),
    Object.entries(limits).map(([domain, rate]) =>
      rule(`${domain}: ${rate ?? "own limits"}`, "Remove", "domain-remove", domain)));
}

function showServices(services) {
  const groups = new Map();
  for (const { role, spiderid, host, held_back } of services) {
    const name = spiderid ? `${role} (${spiderid})` : role;
    const where = held_back ? `${host}, held back by ${held_back}` : host;
    groups.set(name, [...(groups.get(name) ?? []), where]);
  }
  show("services", table([...groups], "None is running.", [
    ["Service", "text", ([name, hosts]) => pair(name, [...new Set(hosts)].join("; "))],
    ["Alive", "number", ([, hosts]) => number(hosts.length)],
  ]));
}

function showResults(id, results, now, empty) {
  show(id, table(results.slice(0, RESULT_ROWS), empty, [
    ["Result", "", (r) => badge(r.outcome, toneOf(r.outcome))],
    [id === "pages" ? "Page" : "Cause", "text", (r) => pair(r.text || "(no title)", r.url)],
    ["Age", "number", (r) => duration(now - r.time)],
  ]));
}
