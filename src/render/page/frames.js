/* What the chosen samples weigh, and the frames that the two graphs make of them. */
"use strict";
/* global KIND, data, isDiff */
/* exported Weights, Matches, Frame */

/** @typedef {{first: number, last: number}} SliceRange */
/** @typedef {{lanes: boolean[], range: SliceRange | null, side: "before" | "after"}} Choice */

/** By node. All but the two "self" arrays include descendants. */
class Weights {
	/** @param {Choice} choice */
	constructor(choice) {
		const { count, parent, label } = data.tree;
		this.self = new Float64Array(count);
		this.selfSamples = new Float64Array(count);
		this.blocked = new Float64Array(count);
		this.waiting = new Float64Array(count);
		this.isWhole = !choice.range && choice.lanes.every(Boolean);
		if (isDiff)
			this.addSide(choice.side);
		for (const slice of choice.range ? data.slices.slice(choice.range.first, choice.range.last + 1) : data.slices)
			this.addSlice(slice, choice.lanes);

		this.total = this.self.slice();
		this.samples = this.selfSamples.slice();
		for (let node = count - 1; node > 0; node--) {
			const kind = data.labels[label[node]].kind;
			if (kind >= KIND.blocked)
				(kind === KIND.blocked ? this.blocked : this.waiting)[node] += this.self[node];
			this.total[parent[node]] += this.total[node];
			this.samples[parent[node]] += this.samples[node];
			this.blocked[parent[node]] += this.blocked[node];
			this.waiting[parent[node]] += this.waiting[node];
		}
	}

	/** @param {"before" | "after"} side */
	addSide(side) {
		data.changes.forEach((change, node) => {
			this.self[node] += change[side];
			if (node)
				this.self[data.tree.parent[node]] -= change[side];
		});
	}

	/** @param {Slice} slice @param {boolean[]} chosen */
	addSlice({ lanes, nodes, samples, periods }, chosen) {
		for (let cell = 0; cell < nodes.length; cell++) {
			if (chosen[lanes[cell]]) {
				this.self[nodes[cell]] += periods[cell];
				this.selfSamples[nodes[cell]] += samples[cell];
			}
		}
	}
}

/** What a search found. */
class Matches {
	/** @param {(label: Label, id: number) => boolean} test */
	constructor(test) {
		const { count, parent, label } = data.tree;
		this.labels = data.labels.map(test);
		/** By node: it or one of its callers matches. */
		this.within = new Uint8Array(count);
		/** By node: it or one of its callees matches. */
		this.above = new Uint8Array(count);
		for (let node = 1; node < count; node++)
			this.within[node] = this.within[parent[node]] | Number(this.labels[label[node]]);
		for (let node = count - 1; node > 0; node--) {
			this.above[node] |= Number(this.labels[label[node]]);
			this.above[parent[node]] |= this.above[node];
		}
	}

	/**
	 * The outermost matches, heaviest first. No sample is under two of them.
	 * @param {Weights} weights
	 */
	nodes(weights) {
		const found = [];
		for (let node = 1; node < data.tree.count; node++) {
			if (this.within[node] && !this.within[data.tree.parent[node]] && weights.total[node])
				found.push(node);
		}
		return found.sort((a, b) => weights.total[b] - weights.total[a]);
	}
}

/** One box of a graph. Its children are worked out when they are first needed. */
class Frame {
	/** @param {Weights} weights @param {Frame | null} parent @param {number} label */
	constructor(weights, parent, label) {
		this.weights = weights;
		this.parent = parent;
		this.label = label;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
		this.start = 0;
		this.period = 0;
		this.samples = 0;
		this.blocked = 0;
		this.waiting = 0;
		/** In the flame graph, its node. In the inverted one, -1. */
		this.node = -1;
		/**
		 * In the inverted graph, two nodes for each stack: its innermost, and the next caller.
		 * @type {number[]}
		 */
		this.stacks = [];
		/** @type {Frame[] | null} */
		this.known = null;
	}

	/** @param {Weights} weights @param {Frame | null} parent @param {number} node */
	static ofNode(weights, parent, node) {
		const frame = new Frame(weights, parent, data.tree.label[node]);
		frame.node = node;
		frame.period = weights.total[node];
		frame.samples = weights.samples[node];
		frame.blocked = weights.blocked[node];
		frame.waiting = weights.waiting[node];
		return frame;
	}

	/** @param {Weights} weights @param {boolean} inverted */
	static root(weights, inverted) {
		const root = Frame.ofNode(weights, null, 0);
		if (inverted) {
			root.node = -1;
			weights.self.forEach((period, node) => period && root.stacks.push(node, node));
		}
		return root;
	}

	/** @returns {Frame[]} */
	children() {
		if (!this.known) {
			this.known = this.node < 0 ? this.callers() : this.callees();
			let start = this.start;
			for (const child of this.known) {
				child.start = start;
				start += child.period;
			}
		}
		return this.known;
	}

	callees() {
		const { end } = data.tree, found = [];
		for (let child = this.node + 1; child < end[this.node]; child = end[child]) {
			if (this.weights.total[child] > 0)
				found.push(Frame.ofNode(this.weights, this, child));
		}
		return found;
	}

	callers() {
		const { label, parent } = data.tree, { weights, stacks } = this;
		/** @type {Map<number, Frame>} */
		const found = new Map();
		for (let i = 0; i < stacks.length; i += 2) {
			const leaf = stacks[i], next = stacks[i + 1];
			if (!next)
				continue;
			let frame = found.get(label[next]);
			if (!frame)
				found.set(label[next], frame = new Frame(weights, this, label[next]));
			frame.stacks.push(leaf, parent[next]);
			frame.period += weights.self[leaf];
			frame.samples += weights.selfSamples[leaf];
			const kind = data.labels[label[leaf]].kind;
			frame.blocked += kind === KIND.blocked ? weights.self[leaf] : 0;
			frame.waiting += kind === KIND.waiting ? weights.self[leaf] : 0;
		}
		this.stacks = [];
		return [...found.values()].sort((a, b) => b.period - a.period || a.label - b.label);
	}

	/** The labels that lead here from the root. */
	path() {
		const labels = [];
		for (let frame = /** @type {Frame} */ (this); frame.parent; frame = frame.parent)
			labels.push(frame.label);
		return labels.reverse();
	}

	/**
	 * As far along
	 * @path as there are frames.
	 * @param {number[]} path
	 */
	follow(path) {
		let frame = /** @type {Frame} */ (this);
		for (const label of path) {
			const child = frame.children().find(each => each.label === label);
			if (!child)
				break;
			frame = child;
		}
		return frame;
	}
}
