// Pan and zoom by mouse, touch and keyboard.

const MARGIN = 20;
const CONTROLS_HEIGHT = 36; // the legend and zoom buttons below the graph
const MAX_SCALE = 2;
const MAX_FIT_SCALE = 1.1;
const MIN_READABLE_SCALE = 0.35;
const KEY_PAN = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };

export class Viewport {
  #x = 0;
  #y = 0;
  #scale = 1;
  #size = { width: 1, height: 1 };
  #start = [0, 0, 0, 0];
  #pointers = new Map();
  #dragDistance = 0;
  /** The graph is refitted on resize until the user pans or zooms. */
  isMoved = false;

  constructor(frame, world, onBackgroundClick) {
    this.frame = frame;
    this.world = world;
    frame.addEventListener("wheel", (event) => this.#handleWheel(event), { passive: false });
    frame.addEventListener("pointerdown", (event) => this.#handlePointerDown(event));
    frame.addEventListener("pointermove", (event) => this.#handlePointerMove(event));
    for (const name of ["pointerup", "pointercancel", "pointerleave"])
      frame.addEventListener(name, (event) => this.#pointers.delete(event.pointerId));
    frame.addEventListener(
      "click",
      (event) => this.#dragDistance < 4 && !event.target.closest("button") && onBackgroundClick(),
    );
    frame.addEventListener("keydown", (event) => this.#handleKey(event));
  }

  getFitScale({ width, height }, reservedWidth = 0) {
    return Math.min(
      MAX_FIT_SCALE,
      Math.max(this.frame.clientWidth - reservedWidth - 2 * MARGIN, 1) / width,
      Math.max(this.frame.clientHeight - CONTROLS_HEIGHT - 2 * MARGIN, 1) / height,
    );
  }

  /** Fit content of `size`, or show the box `start` if the fitted scale would be unreadable. */
  setContent(size, start) {
    this.#size = size;
    this.#start = start;
    if (this.isMoved) return;
    const isReadable = this.getFitScale(size) >= MIN_READABLE_SCALE;
    this.#centerContent(isReadable ? this.getFitScale(size) : 0.75);
    if (!isReadable) this.reveal(this.#start);
  }

  fit() {
    this.isMoved = this.getFitScale(this.#size) < MIN_READABLE_SCALE;
    this.#centerContent(this.getFitScale(this.#size));
  }

  reveal([left, top, width, height]) {
    const clampOffset = (offset, start, length, size) =>
      Math.max(Math.min(offset, size - MARGIN - (start + length) * this.#scale), MARGIN - start * this.#scale);
    this.#setTransform(
      clampOffset(this.#x, left, width, this.frame.clientWidth),
      clampOffset(this.#y, top, height, this.frame.clientHeight),
      this.#scale,
    );
  }

  zoom(factor, x = this.frame.clientWidth / 2, y = this.frame.clientHeight / 2) {
    const scale = Math.min(MAX_SCALE, Math.max(this.#scale * factor, Math.min(0.2, this.getFitScale(this.#size))));
    const growth = scale / this.#scale;
    this.isMoved = true;
    this.#setTransform(x - (x - this.#x) * growth, y - (y - this.#y) * growth, scale);
  }

  #pan(right, down) {
    this.isMoved = true;
    this.#setTransform(this.#x + right, this.#y + down, this.#scale);
  }

  #centerContent(scale) {
    this.#setTransform(
      (this.frame.clientWidth - this.#size.width * scale) / 2,
      (this.frame.clientHeight - CONTROLS_HEIGHT - this.#size.height * scale) / 2,
      scale,
    );
  }

  #setTransform(x, y, scale) {
    // Panning reuses the rasterized layer. Zooming must rasterize again, or the text would blur.
    this.world.style.willChange = scale === this.#scale ? "transform" : "auto";
    [this.#x, this.#y, this.#scale] = [x, y, scale];
    this.world.style.transform = `translate(${Math.round(x)}px, ${Math.round(y)}px) scale(${scale})`;
  }

  #zoomAt(factor, { clientX, clientY }) {
    const { left, top } = this.frame.getBoundingClientRect();
    this.zoom(factor, clientX - left, clientY - top);
  }

  #handleWheel(event) {
    event.preventDefault();
    // A pinch on a trackpad arrives as a wheel event with Ctrl.
    if (event.ctrlKey || event.metaKey) this.#zoomAt(Math.exp(-Math.max(-30, Math.min(30, event.deltaY)) / 120), event);
    else this.#pan(-event.deltaX, -event.deltaY);
  }

  #handlePointerDown(event) {
    if (event.button === 0) this.#pointers.set(event.pointerId, event);
    this.#dragDistance = 0;
  }

  #handlePointerMove(event) {
    const previous = this.#pointers.get(event.pointerId);
    if (!previous) return;
    const getDistance = (one, other) => Math.hypot(one.clientX - other.clientX, one.clientY - other.clientY);
    this.#dragDistance = Math.max(this.#dragDistance, getDistance(event, previous));
    if (this.#dragDistance < 4) return;
    // Capture only after movement, so that a plain click still reaches the node.
    this.frame.setPointerCapture(event.pointerId);
    this.#pointers.set(event.pointerId, event);
    const other = [...this.#pointers.values()].find((pointer) => pointer !== event);
    if (other) this.#zoomAt(getDistance(event, other) / (getDistance(previous, other) || 1), other);
    else this.#pan(event.clientX - previous.clientX, event.clientY - previous.clientY);
  }

  #handleKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.key in KEY_PAN) this.#pan(...KEY_PAN[event.key]);
    else if (event.key === "+" || event.key === "=") this.zoom(1.25);
    else if (event.key === "-") this.zoom(0.8);
    else if (event.key === "0") this.fit();
    else return;
    event.preventDefault();
  }
}
