// Runs before a page's own scripts. It tells when the page has settled, and what it then holds.
(() => {
  window.open = () => null;
  if (window !== top) return;

  const QUIET = 100;  // Milliseconds with no change.
  const FOR_TIMERS = 1500;  // How long after its last change a page may be waiting for a timer,
  const FOR_CONTENT = 5000;  // and how long while it shows nothing, or says that it is loading.
  const later = setTimeout.bind(window), cancel = clearTimeout.bind(window);
  const now = performance.now.bind(performance);
  const timers = new Map(), outlines = new Set();
  let changedAt = 0, isDirty = true, isUnfilled = true;

  window.setTimeout = (action, delay, ...rest) => {
    const id = later(action, delay, ...rest);
    timers.set(id, now() + (Number(delay) || 0));
    return id;
  };
  window.clearTimeout = id => { timers.delete(id); cancel(id); };
  // A framework catches what a view throws, and logs it.
  const log = console.error;
  let logged = [];
  console.error = (...parts) => {
    logged.push(...parts.filter(part => part instanceof Error).slice(0, 5 - logged.length).map(String));
    log(...parts);
  };
  const changes = {subtree: true, childList: true, characterData: true, attributeFilter: ["href"]};
  new MutationObserver(() => { isDirty = true; }).observe(document, changes);

  // A clock or an animation changes the document for ever, but comes to no new outline.
  function look() {
    if (!isDirty) return;
    isDirty = false;
    const words = (document.body?.innerText ?? "").replace(/[\d\s]+/g, " ").trim();
    isUnfilled = !words || (words.length < 2000 && /\bloading(\.\.\.|…|$)|please wait/i.test(words));
    const links = Array.from(document.links, link => link.href);
    const seen = [location.href, document.querySelectorAll("*").length, words.length, links].join();
    if (!outlines.has(seen)) changedAt = now();
    outlines.add(seen);
  }

  function isWaiting() {
    const until = changedAt + (isUnfilled ? FOR_CONTENT : FOR_TIMERS);
    for (const [id, due] of timers) {
      if (due < now() - QUIET / 2) timers.delete(id);
      else if (due < until) return true;
    }
    return now() < changedAt + (isUnfilled ? FOR_TIMERS : QUIET);
  }

  function copyOf(root) {
    const inert = document.implementation.createHTMLDocument();
    const copy = root.host ? inert.createElement("div") : inert.importNode(root, true);
    if (root.host) copy.append(...Array.from(root.childNodes, node => inert.importNode(node, true)));
    const copies = copy.querySelectorAll("*");
    root.querySelectorAll("*").forEach((element, place) => {
      if (element.shadowRoot) copies[place].append(copyOf(element.shadowRoot));
    });
    return copy;
  }

  function snapshot(isSettled) {
    const copy = copyOf(document.documentElement);
    copy.querySelectorAll("noscript").forEach(element => element.remove());
    // docsify spells an anchor as a parameter.
    const plain = url => window.$docsify ? url.replace(/\?id=([^&#]*)$/, "#$1") : url;
    for (const link of copy.querySelectorAll('a[href*="?id="]')) {
      link.setAttribute("href", plain(link.getAttribute("href")));
    }
    const html = `<!DOCTYPE html>${copy.outerHTML}`.toWellFormed();
    return {url: plain(location.href), html, isSettled, logged: logged.map(text => text.toWellFormed())};
  }

  async function settled(milliseconds) {
    const end = now() + milliseconds, earliest = now() + QUIET;
    // What it asks for while it loads would void a snapshot, so the caller asks again after that.
    if (document.readyState !== "complete" && milliseconds) {
      await new Promise(resolve => { addEventListener("load", resolve); later(resolve, 10 * QUIET); });
      return null;
    }
    look();
    do {
      await new Promise(resolve => later(resolve, QUIET / 2));
      look();
      const isLoaded = document.readyState === "complete";
      if (isLoaded && now() >= earliest && !isWaiting()) return snapshot(true);
    } while (now() < end);
    return snapshot(false);
  }

  // As a router's own links do. A route need not set the head, so that is put back first.
  function moveTo(url, title, description) {
    const oldURL = location.href, meta = document.querySelector("meta[name=description]");
    document.title = title;
    if (meta && description) meta.content = description;
    changedAt = now();
    outlines.clear();
    logged = [];
    history.replaceState({}, "", url);
    dispatchEvent(new PopStateEvent("popstate", {state: {}}));
    if (url.includes("#") || oldURL.includes("#")) {
      dispatchEvent(new HashChangeEvent("hashchange", {oldURL, newURL: url}));
    }
  }

  Object.defineProperty(window, "__webweft", {value: {settled, moveTo}});
})();
