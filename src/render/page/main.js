/* Ties the controls to the views. */
"use strict";
/* global KIND, about, data, isDiff, byId, element, amount, percent, changeText */
/* global Weights, Matches, Frame, Graph, Theme, Timeline, timeAt, FunctionTable */

const VIEWS = ["flame", "inverted", "table", "about"].filter(view => !isDiff || view !== "inverted");

/** What the list of threads offers: everything, then each command with its threads. */
function threadChoices() {
	const { lanes } = about;
	const count = (/** @type {typeof lanes} */ some) => some.reduce((sum, lane) => sum + lane.threads, 0);
	const everything = count(lanes) === 1 ? "1 thread" : `All ${count(lanes)} threads`;
	const choices = [{ text: everything, lanes: lanes.map(() => true) }];
	for (const command of lanes.length > 1 ? new Set(lanes.map(lane => lane.command)) : []) {
		const own = lanes.filter(lane => lane.command === command);
		if (own.length > 1)
			choices.push({ text: `${command}: ${count(own)} threads`, lanes: lanes.map(lane => own.includes(lane)) });
		for (const lane of own) {
			const text = lane.threads === 1 && lane.tid ? `${command} (${lane.tid})` :
				`${command}: ${lane.threads} lighter threads`;
			choices.push({ text: (own.length > 1 ? "\u2003" : "") + text, lanes: lanes.map(each => each === lane) });
		}
	}
	return choices;
}

/**
 * Plain text matches in any letter case; /text/ is a regular expression.
 * @param {string} query
 */
function matchesOf(query) {
	if (query.length > 2 && query.startsWith("/") && query.endsWith("/")) {
		try {
			const pattern = new RegExp(query.slice(1, -1));
			return new Matches(label => pattern.test(label.name));
		} catch (error) {
			if (!(error instanceof SyntaxError))
				throw error;
		}
	}
	const wanted = query.toLowerCase();
	return query ? new Matches(label => label.name.toLowerCase().includes(wanted)) : null;
}

function describeRecordings() {
	const account = byId("account"), { notes, sides } = about;
	document.title = `${sides[sides.length - 1].title} · skid`;
	byId("title").textContent = [...new Set(sides.map(side => side.title))].join("  →  ");
	account.append(element("h2", "What could mislead"));
	for (const note of notes.length ? notes : [{ message: "Nothing is known to be missing.", cause: "", hint: "" }]) {
		const lines = [note.message, note.cause, note.hint].filter(Boolean);
		account.appendChild(element("div", "", "note")).append(...lines.map(line => element("div", line)));
	}
	sides.forEach((side, index) => {
		account.append(element("h2", isDiff ? `The ${index ? "new" : "old"} recording` : "The recording"));
		const facts = side.facts.flatMap(([name, text]) => [element("dt", name), element("dd", text)]);
		account.appendChild(element("dl")).append(...facts);
	});
	const messages = notes.map(note => note.message).join("  ·  ");
	const heading = notes.length > 1 ? `${notes.length} notes` : "Note";
	Object.assign(byId("warning"), { hidden: !notes.length, textContent: `${heading}: ${messages}` });
}

class Page {
	constructor() {
		this.search = /** @type {HTMLInputElement} */ (byId("search"));
		this.threads = /** @type {HTMLSelectElement} */ (byId("threads"));
		this.view = "";
		/** @type {Choice} */
		this.choice = { lanes: about.lanes.map(() => true), range: null, side: "after" };
		this.weights = new Weights(this.choice);
		/** @type {Matches | null} */
		this.matches = null;
		this.nextMatch = 0;
		this.theme = new Theme();
		this.graph = new Graph(Frame.root(this.weights, false), this.theme, () => this.summarise());
		this.timeline = new Timeline(range => this.choose({ range }));
		this.table = new FunctionTable(label => {
			this.search.value = data.labels[label].name;
			this.graph.zoomed = this.graph.root;
			this.find(new Matches((_, id) => id === label));
			this.open("flame");
			const heaviest = this.pathOfMatch(0);
			if (heaviest)
				this.graph.select(this.graph.root.follow(heaviest));
		});
	}

	start() {
		const choices = threadChoices();
		const texts = isDiff ? ["Widths of the new run", "Widths of the old run"] : choices.map(choice => choice.text);
		this.threads.append(...texts.map(text => element("option", text)));
		this.threads.addEventListener("change", () => {
			const index = this.threads.selectedIndex;
			this.choose(isDiff ? { side: index ? "before" : "after" } : { lanes: choices[index].lanes });
		});
		this.search.addEventListener("input", () => this.find(matchesOf(this.search.value.trim())));
		byId("show-inverted").hidden = isDiff;
		byId("timeline").hidden = isDiff;
		for (const view of VIEWS)
			byId(`show-${view}`).addEventListener("click", () => this.open(view));
		byId("warning").addEventListener("click", () => this.open("about"));
		byId("theme").addEventListener("click", () => this.setDark(!this.theme.isDark));
		byId("reset").addEventListener("click", () => {
			while (this.undo())
				continue;
			this.focus();
		});
		addEventListener("keydown", event => this.press(event));
		addEventListener("resize", () => this.redraw());
		const dark = matchMedia("(prefers-color-scheme: dark)");
		dark.addEventListener("change", () => this.setDark(dark.matches));

		describeRecordings();
		this.timeline.measure(this.choice.lanes, null);
		this.setDark(dark.matches);
		this.open("flame");
	}

	/** @param {boolean} isDark */
	setDark(isDark) {
		document.documentElement.classList.toggle("dark", isDark);
		this.theme = this.graph.theme = new Theme();
		const { more, less, noise } = this.theme.colours;
		const drawn = data.labels.filter(label => label.total && label.kind !== KIND.thread);
		const kinds = new Set(drawn.map(label => label.kind));
		const entries = isDiff ?
			[{ name: "costs more", colour: more }, { name: "costs less", colour: less },
				{ name: "within noise", colour: noise }] :
			about.kinds.filter((_, kind) => kinds.has(kind));
		byId("legend").replaceChildren(...entries.map(({ name, colour }) => {
			const entry = element("span", name), swatch = element("i");
			swatch.style.background = this.theme.fill(colour);
			entry.prepend(swatch);
			return entry;
		}));
		this.redraw();
	}

	showsGraph() {
		return this.view === "flame" || this.view === "inverted";
	}

	/** @param {string} view */
	open(view) {
		const isNew = view !== this.view;
		this.view = view;
		for (const each of VIEWS)
			byId(`show-${each}`).setAttribute("aria-pressed", String(each === view));
		byId("scroller").hidden = !this.showsGraph();
		byId("table").hidden = view !== "table";
		byId("about").hidden = view !== "about";
		byId("tip").hidden = true;
		byId("status").textContent = "";
		this.refresh();
		if (isNew && view === "flame" && !this.graph.selected.parent)
			this.graph.skipTrunk();
		this.focus();
	}

	focus() {
		const target = this.view === "table" ? byId("rows").querySelector("button") :
			byId(this.showsGraph() ? "graph" : "about");
		if (target)
			target.focus({ preventScroll: true });
	}

	/** @param {Partial<Choice>} change */
	choose(change) {
		this.choice = { ...this.choice, ...change };
		this.weights = new Weights(this.choice);
		if (change.lanes)
			this.timeline.measure(change.lanes, this.matches);
		this.refresh();
	}

	/** @param {Matches | null} matches */
	find(matches) {
		this.matches = this.graph.matches = matches;
		this.nextMatch = 0;
		this.timeline.measure(this.choice.lanes, matches);
		this.refresh();
	}

	refresh() {
		if (this.showsGraph())
			this.graph.show(Frame.root(this.weights, this.view === "inverted"));
		else if (this.view === "table")
			this.table.show(this.weights, this.matches);
		this.summarise();
		this.timeline.draw(this.theme);
	}

	redraw() {
		if (this.showsGraph()) {
			this.graph.layOut();
			this.graph.draw();
		}
		this.timeline.draw(this.theme);
	}

	summarise() {
		const { weights, matches, choice: { range } } = this, whole = weights.total[0], parts = [];
		if (range)
			parts.push(`${timeAt(range.first)} to ${timeAt(range.last + 1)}`);
		if (isDiff) {
			const change = data.changes[0];
			parts.push(`${amount(change.before)} → ${amount(change.after)} of ${about.event}`,
				changeText(change) + (change.isReal ? "" : ", within noise"));
		} else {
			parts.push(`${amount(whole)} ${about.isTime ? "of " : ""}${about.event}`,
				`${weights.samples[0].toLocaleString("en")} samples`);
		}
		byId("summary").textContent = parts.join("  ·  ");
		byId("reset").hidden = !range && !matches && !this.graph.zoomed.parent;

		const found = matches ? data.labels.filter((_, id) => matches.labels[id]) : [];
		const isKnown = found.length === 1 && weights.isWhole && !isDiff && found[0].total > 0;
		const period = isKnown ? found[0].total :
			matches ? matches.nodes(weights).reduce((sum, node) => sum + weights.total[node], 0) : 0;
		byId("matches").textContent = !matches ? "" : !found.length ? "no match" :
			`${about.isMerged && !isKnown ? "at least " : ""}${percent(period, whole)} ` +
			`in ${found.length} function${found.length > 1 ? "s" : ""}`;
	}

	/**
	 * The labels that lead to a match, counting from the heaviest. Null if there is none.
	 * @param {number} rank
	 */
	pathOfMatch(rank) {
		const nodes = this.matches ? this.matches.nodes(this.weights) : [], path = [];
		for (let node = nodes[rank % nodes.length]; node; node = data.tree.parent[node])
			path.push(data.tree.label[node]);
		return path.length ? path.reverse() : null;
	}

	goToMatch() {
		const path = this.pathOfMatch(this.nextMatch++);
		if (!path)
			return;
		this.open("flame");
		this.graph.zoom(this.graph.root.follow(path));
	}

	/** Takes back the zoom, or else the search, or else the range. False if there was none. */
	undo() {
		if (this.graph.zoomed.parent && document.activeElement !== this.search) {
			this.graph.zoom(this.graph.root);
		} else if (this.search.value) {
			this.search.value = "";
			this.find(null);
		} else if (this.choice.range) {
			this.timeline.select(null);
		} else {
			return false;
		}
		return true;
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		/** @type {Record<string, () => void>} */
		const actions = event.target === this.search ? {
			Enter: () => this.view === "flame" ? this.goToMatch() : this.focus(),
			Escape: () => {
				if (this.search.value)
					this.undo();
				this.focus();
			},
		} : event.target === this.threads ? { Escape: () => this.focus() } : {
			...Object.fromEntries(VIEWS.map((view, index) => [index + 1, () => this.open(view)])),
			"/": () => {
				this.search.focus();
				this.search.select();
			},
			"?": () => this.open("about"),
			n: () => this.goToMatch(),
			t: () => this.threads.focus(),
			r: () => this.timeline.canvas.focus(),
			d: () => this.setDark(!this.theme.isDark),
			Escape: () => this.undo() || this.focus(),
		};
		if (event.key in actions && !event.altKey && !event.ctrlKey && !event.metaKey) {
			event.preventDefault();
			actions[event.key]();
		}
	}
}

new Page().start();
