/* The table of functions. */
"use strict";
/* global KIND, about, data, isDiff, byId, element, amount, percent, changeText */
/* exported FunctionTable */

/**
 * @typedef {object} Column
 * @property {string} heading
 * @property {(label: number) => number} value Rows are in descending order of this.
 * @property {(label: number) => HTMLElement} cell
 */
/** @typedef {{labels: number[], columns: Column[], first: number}} Listing */

const ROWS_AT_A_TIME = 200;

/** @param {Weights} weights @returns {Listing} */
function listCosts(weights) {
	const { count, label, end } = data.tree, whole = weights.total[0];
	const [self, total, blocked, waiting, countedUntil] =
		Array.from({ length: 5 }, () => new Float64Array(data.labels.length));
	for (let node = 1; node < count; node++) {
		const id = label[node];
		self[id] += weights.self[node];
		if (countedUntil[id] <= node) { // A recursive function counts once.
			countedUntil[id] = end[node];
			total[id] += weights.total[node];
			blocked[id] += weights.blocked[node];
			waiting[id] += weights.waiting[node];
		}
	}
	// Merged stacks have lost callers. For the whole recording, the page knows what they came to.
	if (weights.isWhole)
		data.labels.forEach((each, id) => total[id] = Math.max(total[id], each.total));

	/** @param {string} heading @param {Float64Array} periods @param {boolean} isBound @returns {Column} */
	const share = (heading, periods, isBound) => ({
		heading,
		value: id => periods[id],
		cell(id) {
			const cell = element("td", (isBound ? "≥ " : "") + percent(periods[id], whole), "bar");
			cell.style.setProperty("--share", percent(periods[id], whole));
			return cell;
		},
	});
	const isBound = about.isMerged && !weights.isWhole;
	/** @param {string} heading @param {Float64Array} periods @param {boolean} isLower @returns {Column} */
	const cost = (heading, periods, isLower) => ({
		heading,
		value: id => periods[id],
		cell: id => element("td", (isLower ? "≥ " : "") + amount(periods[id])),
	});
	const unit = about.isTime ? "time" : "count";
	const columns = [share("Self", self, false), cost(`Self ${unit}`, self, false), share("Total", total, isBound),
		cost(`Total ${unit}`, total, isBound)];
	if (about.isWall)
		columns.push(cost("Blocked", blocked, about.isMerged), cost("Waiting", waiting, about.isMerged));
	const labels = [...total.keys()].filter(id => total[id] > 0 && data.labels[id].kind !== KIND.thread);
	return { labels, columns, first: about.isWall ? 2 : 0 };
}

/** @returns {Listing} */
function listChanges() {
	const changes = new Map(data.changedFunctions.map(row => [row.label, row]));
	/** @param {"self" | "total"} part @param {string} name @returns {Column[]} */
	const columnsOf = (part, name) => {
		const of = (/** @type {number} */ id) => (changes.get(id) || data.changedFunctions[0])[part];
		const verdict = (/** @type {Change} */ change) =>
			!change.isReal ? "noise" : change.after > change.before ? "more" : "less";
		return [
			{ heading: `Old ${name}`, value: id => of(id).before, cell: id => element("td", amount(of(id).before)) },
			{ heading: `New ${name}`, value: id => of(id).after, cell: id => element("td", amount(of(id).after)) },
			{
				heading: "Change",
				// Real changes come before all noise.
				value: id => Math.abs(of(id).after - of(id).before) * (of(id).isReal ? 1 : 1e-20),
				cell: id => element("td", (of(id).isReal ? "" : "≈ ") + changeText(of(id)), verdict(of(id))),
			},
		];
	};
	const columns = [...columnsOf("self", "self"), ...columnsOf("total", "total")];
	return { labels: [...changes.keys()], columns, first: about.children ? 5 : 2 };
}

class FunctionTable {
	/** @param {(label: number) => void} onChoose */
	constructor(onChoose) {
		this.onChoose = onChoose;
		this.order = -1;
		/** @type {Listing} */
		this.listing = { labels: [], columns: [], first: 0 };
		byId("more").addEventListener("click", () => this.addRows());
		byId("rows").addEventListener("keydown", event => {
			const row = /** @type {HTMLElement} */ (event.target).closest("tr");
			const next = row && { ArrowUp: row.previousElementSibling, ArrowDown: row.nextElementSibling }[event.key];
			if (next) {
				next.getElementsByTagName("button")[0].focus();
				event.preventDefault();
			}
		});
	}

	/** @param {Weights} weights @param {Matches | null} matches */
	show(weights, matches) {
		const { labels, columns, first } = isDiff ? listChanges() : listCosts(weights);
		const named = {
			heading: "Function",
			value: (/** @type {number} */ id) => -id,
			cell: (/** @type {number} */ id) => this.nameCell(id),
		};
		byId("table").classList.toggle("diff", isDiff);
		const listed = matches ? labels.filter(id => matches.labels[id]) : labels;
		this.listing = { labels: listed, columns: [...columns, named], first };
		byId("columns").replaceChildren(...this.listing.columns.map((column, index) => {
			const heading = element("th", "", column === named ? "name" : "");
			heading.appendChild(element("button", column.heading)).addEventListener("click", () => this.sort(index));
			return heading;
		}), element("th", "Binary", "binary"));
		this.sort(this.order < 0 ? first : this.order);
	}

	/** @param {number} id */
	nameCell(id) {
		const cell = element("td", "", "name"), button = cell.appendChild(element("button", data.labels[id].name));
		button.title = data.labels[id].name;
		button.addEventListener("click", () => this.onChoose(id));
		return cell;
	}

	/** @param {number} order */
	sort(order) {
		const { value } = this.listing.columns[order];
		this.order = order;
		this.listing.labels.sort((a, b) => value(b) - value(a) || a - b);
		Array.from(byId("columns").children).forEach((heading, index) => {
			heading.removeAttribute("aria-sort");
			if (index === order)
				heading.setAttribute("aria-sort", heading.className === "name" ? "ascending" : "descending");
		});
		byId("rows").replaceChildren();
		this.addRows();
	}

	addRows() {
		const rows = byId("rows"), { labels, columns } = this.listing;
		for (const id of labels.slice(rows.children.length, rows.children.length + ROWS_AT_A_TIME)) {
			const { binary, inlined } = data.labels[id];
			rows.appendChild(element("tr")).append(...columns.map(column => column.cell(id)),
				element("td", binary + (inlined ? ", inlined" : ""), "binary"));
		}
		const left = labels.length - rows.children.length;
		Object.assign(byId("more"), { hidden: !left, textContent: `Show more (${left.toLocaleString("en")} left)` });
	}
}
