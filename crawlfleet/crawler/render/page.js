// Runs in each document before its own scripts. It gives visit.py the object `__crawlfleet`, which
// waits until the page is quiet, scrolls it, and writes its DOM as HTML.
(() => {
  // A page is quiet when it has not grown for this long, and no timer of its own is due soon.
  const QUIET_MS = 300, POLL_MS = 100, SOON_MS = 3000;
  // A page that shows nothing yet, or says that it is loading, gets longer.
  const BLANK_QUIET_MS = 2000, BLANK_SOON_MS = 10000;
  const LOADING = /^\W*(loading|please wait)\b.{0,30}$/im;

  // Nobody is there to answer a dialog or to look at a window. Pages do without shared workers,
  // whose requests the crawler cannot see.
  window.alert = window.print = () => {};
  window.confirm = () => false;
  window.prompt = window.open = () => null;
  delete window.SharedWorker;
  if (window !== window.top) return;

  // Frameworks replace some of these.
  const NativePromise = Promise, now = performance.now.bind(performance);
  const nativeTimeout = setTimeout.bind(window), attachShadow = Element.prototype.attachShadow;
  const sleep = (ms) => new NativePromise((resolve) => nativeTimeout(resolve, ms));

  // When each timer that has not yet fired is due. An interval counts until its first tick.
  const timers = new Map();
  for (const [set, clear] of [["setTimeout", "clearTimeout"], ["setInterval", "clearInterval"]]) {
    const start = window[set].bind(window), stop = window[clear].bind(window);
    window[set] = (callback, ms, ...rest) => {
      const id = start(callback, ms, ...rest);
      timers.set(id, now() + (Number(ms) || 0));
      nativeTimeout(() => timers.delete(id), ms);
      return id;
    };
    window[clear] = (id) => {
      timers.delete(id);
      stop(id);
    };
  }

  // The shadow roots that scripts have made.
  const roots = [];
  Element.prototype.attachShadow = function (options) {
    const root = attachShadow.call(this, options);
    roots.push(root);
    return root;
  };

  // Only growth counts as a change, so that a clock or a slide show does not keep a page busy.
  let largest = 0;
  function hasGrown() {
    let size = document.getElementsByTagName("*").length;
    for (const root of [document.body, ...roots]) size += root?.textContent.length ?? 0;
    const grown = size > largest;
    largest = Math.max(largest, size);
    return grown;
  }

  function isBlank() {
    const text = [document.body?.innerText, ...roots.map((root) => root.textContent)].join("\n");
    return !text.trim() || LOADING.test(text);
  }

  async function untilQuiet() {
    let changed = now();
    const hasTimerWithin = (ms) => [...timers.values()].some((due) => due <= changed + ms);
    for (;;) {
      await sleep(POLL_MS);
      if (hasGrown() || document.readyState !== "complete") changed = now();
      const quiet = now() - changed;
      if (quiet < QUIET_MS || hasTimerWithin(SOON_MS)) continue;
      if (!isBlank() || (quiet >= BLANK_QUIET_MS && !hasTimerWithin(BLANK_SOON_MS))) return;
    }
  }

  function* shadowRootsIn(root) {
    for (const element of root.querySelectorAll("*")) {
      if (element.shadowRoot) {
        yield element.shadowRoot;
        yield* shadowRootsIn(element.shadowRoot);
      }
    }
  }

  async function untilFound(selector) {
    while (![document, ...shadowRootsIn(document)].some((root) => root.querySelector(selector))) {
      await sleep(POLL_MS);
    }
  }

  // The page itself, or else its largest part with a scroll bar.
  function scroller() {
    const overflows = (element) => element.scrollHeight > element.clientHeight + 1;
    const page = document.scrollingElement;
    if (!page || overflows(page)) return page;
    const parts = [...document.querySelectorAll("*")].filter(
      (element) => overflows(element) && /auto|scroll/.test(getComputedStyle(element).overflowY));
    const area = (element) => element.clientHeight * element.clientWidth;
    return parts.sort((a, b) => area(b) - area(a))[0];
  }

  function canScroll() {
    const element = scroller();
    return !!element && element.scrollTop + element.clientHeight < element.scrollHeight - 1;
  }

  function scrollOneScreen() {
    const element = scroller();
    element?.scrollBy({ top: element.clientHeight, behavior: "instant" });
    // A list that is shorter than the screen may wait for this all the same.
    if (!element) window.dispatchEvent(new Event("scroll"));
  }

  // A copy in which each open shadow root stands in its host, with its slots filled.
  function flattened(node, inert) {
    const isSlot = node.localName === "slot" && node.getRootNode() !== document;
    const copy = inert.importNode(node, node.localName === "template");
    const assigned = isSlot ? node.assignedNodes() : [];
    for (const child of assigned.length ? assigned : (node.shadowRoot ?? node).childNodes) {
      copy.appendChild(flattened(child, inert));
    }
    return copy;
  }

  function snapshot(mostCharacters) {
    let root = document.documentElement;
    if (!shadowRootsIn(document).next().done) {
      root = flattened(root, document.implementation.createHTMLDocument(""));
    }
    const html = (document.doctype ? `<!DOCTYPE ${document.doctype.name}>` : "") + root.outerHTML;
    return {
      html: html.slice(0, mostCharacters).toWellFormed(),
      location: location.href,
      height: document.scrollingElement?.scrollHeight ?? 0,
      blank: isBlank(),
    };
  }

  const functions = { untilQuiet, untilFound, canScroll, scrollOneScreen, snapshot };
  Object.defineProperty(window, "__crawlfleet", { value: Object.freeze(functions) });
})();
