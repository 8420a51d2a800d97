/* Draws the rows of a graph that are in sight, and answers the pointer and the keys. */
"use strict";
/* global KIND, about, data, isDiff, byId, element, amount, percent, changeText, labelName */
/* exported Graph, Theme, prepareCanvas */

const ROW = 19;
/** In pixels. Narrower frames are drawn together, and their callees not at all. */
const NARROWEST = 0.7;
/** A frame with this share of the whole belongs to the trunk. */
const TRUNK = 0.9;

/** The colours of the style sheet, for canvases. */
class Theme {
	constructor() {
		this.style = getComputedStyle(document.documentElement);
		this.isDark = document.documentElement.classList.contains("dark");
		const [paper, more, less, noise] = ["paper", "more", "less", "noise"].map(
			name => parseInt(this.get(name).slice(1), 16));
		this.colours = { paper, more, less, noise };
	}

	/** @param {string} name */
	get(name) {
		return this.style.getPropertyValue(`--${name}`).trim();
	}

	/** @param {number} from @param {number} to @param {number} share */
	static mix(from, to, share) {
		let mixed = 0;
		for (let shift = 0; shift < 24; shift += 8)
			mixed |= Math.round((from >> shift & 255) * (1 - share) + (to >> shift & 255) * share) << shift;
		return mixed;
	}

	/**
	 * A colour of the palette, dimmed a little in the dark.
	 * @param {number} colour
	 */
	fill(colour, faded = false) {
		const share = this.isDark ? faded ? 0.72 : 0.12 : faded ? 0.62 : 0;
		return `#${Theme.mix(colour, this.colours.paper, share).toString(16).padStart(6, "0")}`;
	}

	/** @param {Frame} frame */
	colourOf(frame) {
		if (isDiff) {
			const { before, after, isReal } = data.changes[frame.node];
			const strength = 0.45 + 0.55 * Math.min(1, 2 * Math.abs(after - before) / Math.max(before, after));
			return isReal ? Theme.mix(0xffffff, this.colours[after > before ? "more" : "less"], strength) :
				this.colours.noise;
		}
		const own = frame.label < 0 ? about.kinds[KIND.thread].colour : data.labels[frame.label].colour;
		const idle = frame.blocked + frame.waiting;
		if (!idle)
			return own;
		const { [KIND.blocked]: blocked, [KIND.waiting]: waiting } = about.kinds;
		return Theme.mix(own, Theme.mix(blocked.colour, waiting.colour, frame.waiting / idle), idle / frame.period);
	}
}

/**
 * Clears a canvas and makes its units CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
function prepareCanvas(canvas) {
	canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
	canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
	const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
	pen.scale(devicePixelRatio, devicePixelRatio);
	pen.textBaseline = "middle";
	return pen;
}

/**
 * The lines that describe a frame: its name first.
 * @param {Frame} frame
 */
function describeFrame(frame) {
	const label = data.labels[frame.label], lines = [labelName(frame.label)];
	if (isDiff) {
		const change = data.changes[frame.node];
		lines.push(`${amount(change.before)} → ${amount(change.after)}`,
			changeText(change) + (change.isReal ? "" : ", within noise"));
	} else {
		const { period, samples, blocked, waiting, weights } = frame;
		lines.push(`${percent(period, weights.total[0])}, ${amount(period)}` +
			(about.isWall ? "" : `, ${samples.toLocaleString("en")} sample${samples === 1 ? "" : "s"}`));
		if (about.isWall) {
			lines.push(`${percent(period - blocked - waiting, period)} running, ${percent(blocked, period)} blocked, ` +
				`${percent(waiting, period)} waiting to run`);
		} else if (frame.node > 0 && label.kind !== KIND.thread) {
			lines.push(`self ${percent(weights.self[frame.node], weights.total[0])}`);
		}
	}
	if (label && label.binary)
		lines.push(label.binary + (label.inlined ? ", inlined" : ""));
	return lines;
}

class Graph {
	/** @param {Frame} root @param {Theme} theme @param {() => void} onZoom */
	constructor(root, theme, onZoom) {
		this.canvas = /** @type {HTMLCanvasElement} */ (byId("graph"));
		this.scroller = byId("scroller");
		this.theme = theme;
		this.onZoom = onZoom;
		this.root = root;
		this.zoomed = root;
		this.selected = root;
		/** @type {Matches | null} */
		this.matches = null;
		/**
		 * What was last drawn, by depth.
		 * @type {Map<number, {frame: Frame, left: number, right: number}[]>}
		 */
		this.boxes = new Map();

		this.scroller.addEventListener("scroll", () => this.draw());
		this.canvas.addEventListener("pointermove", event => this.hover(event));
		this.canvas.addEventListener("pointerleave", event => this.hover(event));
		this.canvas.addEventListener("keydown", event => this.press(event));
		this.canvas.addEventListener("click", event => this.zoom(this.frameAt(event) || this.zoomed));
	}

	/**
	 * Keeps the zoom and the scrolling, as far as the new graph has their frames.
	 * @param {Frame} root
	 */
	show(root) {
		const isAlike = root.node === this.root.node;
		this.selected = root.follow(isAlike ? this.selected.path() : []);
		this.zoomed = root.follow(isAlike ? this.zoomed.path() : []);
		this.root = root;
		this.select(this.selected, !isAlike);
	}

	/** Frames that nearly every stack begins with can fill the window. Then this scrolls to where they part. */
	skipTrunk() {
		let fork = this.root;
		for (let next; (next = fork.children().find(child => child.period >= TRUNK * this.root.period));)
			fork = next;
		if (fork.depth * ROW > this.scroller.clientHeight / 3) {
			this.scroller.scrollTop = (fork.depth - 2) * ROW;
			this.select(fork, false);
		}
	}

	/** @param {Frame} frame */
	zoom(frame) {
		this.zoomed = frame;
		this.select(frame);
		this.onZoom();
	}

	/** @param {Frame} frame */
	select(frame, reveal = true) {
		this.selected = frame;
		byId("status").textContent = describeFrame(frame).join("  ·  ");
		this.layOut();
		const { scrollTop, clientHeight } = this.scroller;
		if (reveal && (frame.depth * ROW < scrollTop || (frame.depth + 2) * ROW > scrollTop + clientHeight))
			this.scroller.scrollTop = (frame.depth - Math.floor(clientHeight / ROW / 3)) * ROW;
		this.draw();
	}

	/** Makes the page as long as the deepest stack that could be drawn. */
	layOut() {
		const { depth, end, count } = data.tree, { node, period, weights } = this.zoomed;
		const least = node < 0 ? 0 : period * NARROWEST / this.scroller.clientWidth;
		let deepest = this.selected.depth;
		for (let each = Math.max(node, 0); each < (node < 0 ? count : end[node]); each++) {
			if (weights.total[each] > least)
				deepest = Math.max(deepest, depth[each] + 1);
		}
		byId("extent").style.height = `${(deepest + 2) * ROW}px`;
		this.canvas.style.height = `${this.scroller.clientHeight}px`;
	}

	draw() {
		const pen = prepareCanvas(this.canvas), { zoomed, theme } = this;
		const width = this.canvas.clientWidth, top = this.scroller.scrollTop, scale = width / zoomed.period;
		const lastRow = (top + this.canvas.clientHeight) / ROW;
		pen.font = `12px ${theme.get("mono")}`;
		pen.translate(0, -top);
		const style = { ink: theme.get("frame-ink"), faint: theme.get("faint"), match: theme.get("match"),
			letter: pen.measureText("m").width };
		this.boxes.clear();

		const box = (/** @type {Frame} */ frame, /** @type {number} */ left, /** @type {number} */ right) => {
			if ((frame.depth + 1) * ROW >= top && frame.depth <= lastRow)
				this.drawBox(pen, style, frame, left, right);
		};
		for (let frame = zoomed.parent; frame; frame = frame.parent)
			box(frame, 0, width);
		box(zoomed, 0, width);
		for (let pending = [zoomed], parent; (parent = pending.pop());) {
			if (parent.depth + 1 > lastRow)
				continue;
			let drawnUntil = -Infinity;
			for (const frame of parent.children()) {
				const left = (frame.start - zoomed.start) * scale, right = left + frame.period * scale;
				const isWide = right - left >= NARROWEST;
				if (isWide)
					pending.push(frame);
				if (isWide || left >= drawnUntil || frame === this.selected || this.isMatch(frame, false)) {
					box(frame, left, right);
					drawnUntil = Math.max(right, left + NARROWEST);
				}
			}
		}
		const chosen = (this.boxes.get(this.selected.depth) || []).find(each => each.frame === this.selected);
		if (chosen && chosen.frame !== this.root) {
			pen.strokeStyle = theme.get("ink");
			pen.lineWidth = 1.5;
			pen.strokeRect(chosen.left + 0.75, chosen.frame.depth * ROW + 0.75,
				Math.max(chosen.right - chosen.left - 2.5, 0.5), ROW - 2.5);
		}
	}

	/**
	 * A frame too narrow to show its callees stands for theirs too.
	 * @param {Frame} frame
	 * @param {boolean} isWide
	 */
	isMatch(frame, isWide) {
		const { matches } = this;
		return Boolean(matches && (matches.labels[frame.label] || (!isWide && matches.above[frame.node])));
	}

	/**
	 * @param {CanvasRenderingContext2D} pen @param {{ink: string, faint: string, match: string, letter: number}} style
	 * @param {Frame} frame @param {number} left @param {number} right
	 */
	drawBox(pen, style, frame, left, right) {
		const y = frame.depth * ROW, width = right - left;
		const isMatch = this.isMatch(frame, width >= NARROWEST);
		const isFaded = !isMatch && (this.matches !== null || frame.depth < this.zoomed.depth);
		pen.fillStyle = isMatch ? style.match : this.theme.fill(this.theme.colourOf(frame), isFaded);
		pen.fillRect(left, y, width > 3 ? width - 1 : Math.max(width, NARROWEST), ROW - 1);
		const row = this.boxes.get(frame.depth) || [];
		this.boxes.set(frame.depth, row);
		row.push({ frame, left, right });

		const letters = Math.floor((width - 8) / style.letter), text = labelName(frame.label);
		if (letters < 3)
			return;
		const hasChange = isDiff && letters > 14 && data.changes[frame.node].isReal;
		const change = hasChange ? ` ${changeText(data.changes[frame.node])}` : "", room = letters - change.length;
		pen.fillStyle = isFaded ? style.faint : style.ink;
		const fitted = text.length > room ? `${text.slice(0, room - 1)}…` : text;
		pen.fillText(fitted + change, left + 4, y + ROW / 2, width - 7);
	}

	/** @param {MouseEvent} event */
	frameAt(event) {
		const { left, top } = this.canvas.getBoundingClientRect(), x = event.clientX - left;
		const row = this.boxes.get(Math.floor((event.clientY - top + this.scroller.scrollTop) / ROW)) || [];
		const found = row.find(box => box.left <= x && x < box.right) || row.find(box => Math.abs(box.left - x) < 1);
		return found ? found.frame : null;
	}

	/** @param {PointerEvent} event */
	hover(event) {
		const frame = event.type === "pointermove" ? this.frameAt(event) : null, tip = byId("tip");
		tip.hidden = !frame;
		if (!frame)
			return;
		tip.replaceChildren(...describeFrame(frame).map(line => element("div", line)));
		const below = event.clientY + 18, fits = below + tip.offsetHeight < innerHeight;
		tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8))}px`;
		tip.style.top = `${fits ? below : event.clientY - tip.offsetHeight - 10}px`;
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const { selected, zoomed } = this, isAbove = selected.depth < zoomed.depth;
		const siblings = selected.parent && selected.depth > zoomed.depth ? selected.parent.children() : [selected];
		/** @type {Record<string, () => Frame | null>} */
		const moves = {
			ArrowUp: () => selected.parent,
			ArrowDown: () => isAbove ? this.root.follow(zoomed.path().slice(0, selected.depth + 1)) :
				[...selected.children()].sort((a, b) => b.period - a.period)[0],
			ArrowLeft: () => siblings[siblings.indexOf(selected) - 1],
			ArrowRight: () => siblings[siblings.indexOf(selected) + 1],
		};
		if (event.altKey || event.ctrlKey || event.metaKey)
			return;
		if (event.key in moves)
			this.select(moves[event.key]() || selected);
		else if (event.key === "Enter" || event.key === "Backspace")
			this.zoom(event.key === "Enter" ? selected : zoomed.parent || zoomed);
		else
			return;
		event.preventDefault();
	}
}
