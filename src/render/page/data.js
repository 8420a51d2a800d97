/* Reads what flame_page.c wrote. Names come from a recording, so they reach the page only as text. */
"use strict";
/* exported KIND, about, data, isDiff, byId, element, amount, percent, changeText, labelName */

/**
 * @typedef {object} Description
 * @property {{title: string, facts: [string, string][]}[]} sides
 * @property {{name: string, colour: number}[]} kinds
 * @property {{command: string, tid: number, threads: number}[]} lanes
 * @property {{message: string, cause: string, hint: string}[]} notes
 * @property {string[]} names
 * @property {string[]} binaries
 * @property {string} event
 * @property {boolean} isTime
 * @property {boolean} isWall
 * @property {boolean} isMerged
 * @property {boolean} children
 */
/** @typedef {{name: string, binary: string, kind: number, inlined: boolean, colour: number, total: number}} Label */
/** @typedef {{before: number, after: number, isReal: boolean}} Change */
/** @typedef {{lanes: Uint16Array, nodes: Uint32Array, samples: Float64Array, periods: Float64Array}} Slice */

/** As in enum skid_label_kind. */
const KIND = { thread: 3, gap: 4, blocked: 5, waiting: 6 };

/** @param {string} id */
function byId(id) {
	return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {string} tag @param {string} [text] @param {string} [className] */
function element(tag, text = "", className = "") {
	return Object.assign(document.createElement(tag), { textContent: text, className });
}

/** @type {Description} */
const about = JSON.parse(byId("description").textContent || "");
const isDiff = about.sides.length > 1;

class Numbers {
	/** @param {string} text */
	constructor(text) {
		this.bytes = new TextEncoder().encode(text);
		this.at = 0;
	}

	next() {
		for (let value = 0, scale = 1; ; scale *= 32) {
			const digit = this.bytes[this.at++] - 63;
			if (!(digit >= 32))
				return value + digit * scale;
			value += (digit - 32) * scale;
		}
	}

	/** @returns {Change} */
	change() {
		return { before: this.next(), after: this.next(), isReal: this.next() === 1 };
	}
}

/**
 * Nodes are in preorder, so a subtree runs from its root up to that root's end.
 * @param {Numbers} numbers
 */
function readTree(numbers) {
	const count = numbers.next();
	const parent = new Uint32Array(count), depth = new Uint32Array(count), end = new Uint32Array(count).fill(count);
	const label = new Int32Array(count).fill(-1);
	for (let node = 1; node < count; node++) {
		let above = node - 1;
		for (let closed = numbers.next(); closed > 0; closed--) {
			end[above] = node;
			above = parent[above];
		}
		parent[node] = above;
		depth[node] = depth[above] + 1;
		label[node] = numbers.next();
	}
	return { count, parent, depth, end, label };
}

/** @param {Numbers} numbers @param {number} usualPeriod @returns {Slice} */
function readSlice(numbers, usualPeriod) {
	const count = numbers.next();
	const lanes = new Uint16Array(count), nodes = new Uint32Array(count);
	const samples = new Float64Array(count), periods = new Float64Array(count);
	for (let cell = 0; cell < count;) {
		const lane = numbers.next(), end = cell + numbers.next();
		lanes.fill(lane, cell, end);
		for (let node = -1; cell < end; cell++) {
			const code = numbers.next();
			nodes[cell] = node += 1 + (code >> 2);
			samples[cell] = code & 1 ? numbers.next() : 1;
			periods[cell] = code & 2 ? numbers.next() : samples[cell] * usualPeriod;
		}
	}
	return { lanes, nodes, samples, periods };
}

const data = (() => {
	const numbers = new Numbers(byId("numbers").textContent || "");
	/** @type {Label[]} */
	const labels = about.names.map(name => {
		const binary = about.binaries[numbers.next()], flags = numbers.next();
		const colour = numbers.next(), total = numbers.next();
		return { name, binary, kind: flags >> 1, inlined: flags % 2 === 1, colour, total };
	});
	const tree = readTree(numbers);
	const [usualPeriod, sliceNs, sliceCount] = isDiff ? [0, 0, 0] : [numbers.next(), numbers.next(), numbers.next()];
	const slices = Array.from({ length: sliceCount }, () => readSlice(numbers, usualPeriod));

	const changes = Array.from({ length: isDiff ? tree.count : 0 }, () => numbers.change());
	const changedFunctions = [];
	while (numbers.at < numbers.bytes.length)
		changedFunctions.push({ label: numbers.next(), self: numbers.change(), total: numbers.change() });
	return { labels, tree, sliceNs, slices, changes, changedFunctions };
})();

/** @param {number} label */
function labelName(label) {
	return label < 0 ? "all" : data.labels[label].name;
}

/**
 * In three digits.
 * @param {number} period
 * @param {boolean} [isTime]
 */
function amount(period, isTime = about.isTime) {
	const units = isTime ? [" ns", " µs", " ms", " s"] : ["", "k", "M", "G", "T"];
	let unit = 0, value = period;
	for (; Math.abs(value) >= 999.5 && unit + 1 < units.length; unit++)
		value /= 1000;
	const decimals = !unit || Math.abs(value) >= 99.95 ? 0 : Math.abs(value) >= 9.995 ? 1 : 2;
	return value ? value.toFixed(decimals) + units[unit] : "0";
}

/** @param {number} part @param {number} whole */
function percent(part, whole) {
	const share = whole ? 100 * part / whole : 0;
	return `${share.toFixed(share > 0 && share < 1 ? 2 : 1)}%`;
}

/** @param {Change} change */
function changeText({ before, after }) {
	if (!before !== !after)
		return after ? "new" : "gone";
	return (after < before ? "-" : "+") + percent(Math.abs(after - before), before);
}
