"use strict";
const search = document.querySelector("input");
let latest = 0;

// The server renders and escapes everything; this only swaps in fresher parts.
async function refresh() {
	const mine = ++latest;
	// Built afresh, since fetch refuses a URL that has credentials in it.
	const url = location.origin + location.pathname + "?trace=" + encodeURIComponent(search.value);
	let page;
	try {
		const response = await fetch(url, { signal: AbortSignal.timeout(10000) });
		if (response.ok) page = new DOMParser().parseFromString(await response.text(), "text/html");
	} catch {
		// Shown below.
	}
	if (mine !== latest) return;
	const parts = page?.querySelectorAll("[data-live]") ?? [];
	document.getElementById("stale").hidden = parts.length > 0;
	for (const part of parts) document.getElementById(part.id).replaceWith(part);
}

async function poll() {
	// Someone who has selected a trace id is about to copy it.
	const selecting = !getSelection().isCollapsed && document.activeElement !== search;
	if (!document.hidden && !selecting) await refresh();
	setTimeout(poll, 2000);
}

search.addEventListener("input", refresh);
setTimeout(poll, 2000);
