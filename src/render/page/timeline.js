/* The strip that shows when the samples were taken, and selects a range of them. */
"use strict";
/* global KIND, about, data, byId, prepareCanvas */
/* exported Timeline, timeAt */

/**
 * The time from the start of the recording, with as many decimals as a slice needs.
 * @param {number} slice
 */
function timeAt(slice) {
	const [digits, unit] = data.sliceNs < 1e6 ? [6, "ms"] : [9, "s"];
	const decimals = Math.max(0, digits - Math.floor(Math.log10(data.sliceNs)));
	return `${Number((slice * data.sliceNs / 10 ** digits).toFixed(decimals))} ${unit}`;
}

class Timeline {
	/** @param {(range: SliceRange | null) => void} onSelect */
	constructor(onSelect) {
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("timeline"));
		this.onSelect = onSelect;
		/**
		 * Where the range was begun, and where it ends now.
		 * @type {[number, number] | null}
		 */
		this.ends = null;
		/**
		 * By slice: what matches the search, then running, blocked and waiting.
		 * @type {Float64Array[]}
		 */
		this.bars = [];

		let anchor = 0;
		this.canvas.addEventListener("pointerdown", event => {
			this.canvas.setPointerCapture(event.pointerId);
			anchor = this.sliceAt(event);
			this.select(this.ends ? null : [anchor, anchor]);
		});
		this.canvas.addEventListener("pointermove", event => {
			const slice = this.sliceAt(event);
			if (this.canvas.hasPointerCapture(event.pointerId) && slice !== (this.ends ? this.ends[1] : anchor))
				this.select([anchor, slice]);
		});
		this.canvas.addEventListener("keydown", event => this.press(event));
	}

	/** @param {number} slice */
	static clamp(slice) {
		return Math.max(0, Math.min(data.slices.length - 1, slice));
	}

	/** @param {MouseEvent} event */
	sliceAt(event) {
		const { left, width } = this.canvas.getBoundingClientRect();
		return Timeline.clamp(Math.floor((event.clientX - left) / width * data.slices.length));
	}

	/** @param {[number, number] | null} ends */
	select(ends) {
		this.ends = ends;
		this.onSelect(ends && { first: Math.min(...ends), last: Math.max(...ends) });
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const all = data.slices.length;
		const step = /** @type {Record<string, number>} */ (
			{ ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10, Home: -all, End: all })[event.key];
		if (!step || event.altKey || event.ctrlKey || event.metaKey)
			return;
		event.preventDefault();
		const [anchor, end] = this.ends || [0, -1];
		const shift = Math.max(-Math.min(anchor, end), Math.min(step, all - 1 - Math.max(anchor, end)));
		this.select(event.shiftKey || !this.ends ? [anchor, Timeline.clamp(end + step)] :
			[anchor + shift, end + shift]);
	}

	/** @param {boolean[]} chosen @param {Matches | null} matches */
	measure(chosen, matches) {
		const parts = data.tree.label.map((label, node) =>
			!node || (matches && matches.within[node]) ? 0 : 1 + Math.max(0, data.labels[label].kind - KIND.gap));
		this.bars = data.slices.map(({ lanes, nodes, periods }) => {
			const bar = new Float64Array(4);
			for (let cell = 0; cell < nodes.length; cell++) {
				if (chosen[lanes[cell]])
					bar[parts[nodes[cell]]] += periods[cell];
			}
			return bar;
		});
	}

	/** @param {Theme} theme */
	draw(theme) {
		const pen = prepareCanvas(this.canvas), width = this.canvas.clientWidth, floor = this.canvas.clientHeight - 16;
		const count = this.bars.length, step = width / count;
		const tallest = Math.max(...this.bars.map(bar => bar.reduce((sum, part) => sum + part)));
		const [first, last] = this.ends ? [Math.min(...this.ends), Math.max(...this.ends)] : [0, count];
		pen.fillStyle = theme.get("panel");
		pen.fillRect(0, 0, width, floor);
		const states = [0, KIND.blocked, KIND.waiting];
		const fills = [theme.get("match"), ...states.map(kind => theme.fill(about.kinds[kind].colour))];
		const snap = (/** @type {number} */ slice) => Math.round(slice * step * devicePixelRatio) / devicePixelRatio;
		this.bars.forEach((bar, slice) => {
			pen.globalAlpha = slice < first || slice > last ? 0.3 : 1;
			let y = floor;
			bar.forEach((period, part) => {
				const height = period / tallest * (floor - 3);
				pen.fillStyle = fills[part];
				pen.fillRect(snap(slice), y -= height, snap(slice + 1) - snap(slice), height);
			});
		});
		pen.globalAlpha = 1;
		if (this.ends) {
			pen.strokeStyle = theme.get("accent");
			pen.strokeRect(snap(first) + 0.5, 0.5, snap(last + 1) - snap(first) - 1, floor - 1);
		}
		pen.fillStyle = theme.get("faint");
		pen.font = "10.5px system-ui, sans-serif";
		const every = [1, 2, 5, 10, 20, 50, 100].find(slices => slices * step >= 70) || count;
		for (let slice = 0; snap(slice) < width - 40; slice += every) {
			pen.fillRect(snap(slice), floor, 1, 4);
			pen.fillText(timeAt(slice), snap(slice) + 4, floor + 9);
		}
	}
}
