// Gradio runs this once, with `element`, `props`, `watch` and `trigger` in scope.
const part = (selector) => element.querySelector(selector);
const clamp = (value, most) => Math.max(0, Math.min(value, most));
const [detail, whole, slider] = [".detail", ".whole", "input"].map(part);
let revealed = null;

function show(image, url) {
  image.hidden = !url;
  if (url && image.src !== url) image.src = url;
}

// A narrow screen shows only the part of the box that lies around the place.
function arrange() {
  if (!props.detail) return;
  const { size, box, place } = props.detail;
  detail.style.width = `${box[2] - box[0]}px`;
  detail.style.height = `${box[3] - box[1]}px`;
  const seen = [detail.clientWidth, detail.clientHeight];
  const shift = seen.map((side, axis) =>
    clamp(Math.round(place[axis] - box[axis] - side / 2), box[axis + 2] - box[axis] - side),
  );
  for (const image of detail.querySelectorAll("img"))
    image.style.objectPosition = `${-shift[0]}px ${-shift[1]}px`;
  const percent = (pixels, axis) => `${(100 * pixels) / size[axis]}%`;
  const [left, top] = shift.map((pixels, axis) => percent(box[axis] + pixels, axis));
  const [width, height] = seen.map(percent);
  Object.assign(part(".frame").style, { left, top, width, height });
}

function draw() {
  part(".map").hidden = !props.before;
  detail.hidden = part(".tags").hidden = part(".frame").hidden = !props.detail;
  for (const side of ["before", "after"]) {
    show(part(`.whole .${side}`), props[side]);
    show(part(`.detail .${side}`), props.detail?.[side]);
  }
  part(".whole .right").hidden = !props.after;
  part(".name").textContent = props.detail?.label ?? "";
  arrange();
  if (props.detail && props.after && props.after !== revealed) {
    revealed = props.after; // a new result may lie below the fold
    detail.scrollIntoView({ block: "nearest" });
  }
}

function pick(place) {
  props.value = place.map((pixels, axis) => clamp(pixels, props.detail.size[axis]));
  trigger("select");
}

whole.addEventListener("click", (event) => {
  if (!props.detail) return;
  const { left, top, width, height } = whole.getBoundingClientRect();
  const shares = [(event.clientX - left) / width, (event.clientY - top) / height];
  pick(shares.map((share, axis) => share * props.detail.size[axis]));
});
whole.addEventListener("keydown", (event) => {
  const steps = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
  if (!props.detail || !steps[event.key]) return;
  event.preventDefault();
  pick(props.detail.place.map((pixels, axis) => pixels + 200 * steps[event.key][axis]));
});
slider.addEventListener("input", () => element.style.setProperty("--split", `${slider.value}%`));
new ResizeObserver(arrange).observe(detail);
watch(["before", "after", "detail"], draw);
draw();
