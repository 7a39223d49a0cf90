// Gradio runs this once, with `element`, `props`, `watch` and `trigger` in scope.
// The value is the strokes, in the pixels of the full picture, however small it is shown.
const part = (selector) => element.querySelector(selector);
const [frame, sheet, photo, canvas, ring] = [".window", ".sheet", "img", "canvas", ".ring"].map(part);
const pen = canvas.getContext("2d");
const marks = new Image();
const tool = () => part("[name=tool]:checked").value;
const TINT = "#ff2d95";
let stroke = null;

function trace({ erases, width, points }) {
  pen.globalCompositeOperation = erases ? "destination-out" : "source-over";
  Object.assign(pen, { lineWidth: width, lineCap: "round", lineJoin: "round", strokeStyle: TINT });
  pen.beginPath();
  pen.moveTo(points[0][0] + 0.01, points[0][1]); // so that a tap leaves a dot
  for (const point of points) pen.lineTo(...point);
  pen.stroke();
}

function drawMask() {
  if (!props.picture || !photo.naturalWidth) return;
  const [width, height] = props.picture.size;
  [canvas.width, canvas.height] = [photo.naturalWidth, photo.naturalHeight];
  pen.scale(canvas.width / width, canvas.height / height);
  if (props.marks && marks.complete) {
    pen.drawImage(marks, 0, 0, width, height);
    Object.assign(pen, { globalCompositeOperation: "source-in", fillStyle: TINT });
    pen.fillRect(0, 0, width, height);
  }
  [...(props.value ?? []), ...(stroke ? [stroke] : [])].forEach(trace);
  part(".undo").disabled = !props.value?.length;
}

// Zooming keeps the middle of the window where it is.
function arrange() {
  if (!props.picture) return;
  const [width, height] = props.picture.size;
  const fitted = Math.min(frame.offsetWidth, (frame.offsetHeight * width) / height);
  const across = (frame.scrollLeft + frame.clientWidth / 2) / frame.scrollWidth;
  const down = (frame.scrollTop + frame.clientHeight / 2) / frame.scrollHeight;
  sheet.style.width = `${Math.floor(fitted * part(".zoom").value)}px`;
  frame.scrollLeft = across * frame.scrollWidth - frame.clientWidth / 2;
  frame.scrollTop = down * frame.scrollHeight - frame.clientHeight / 2;
}

function draw() {
  frame.hidden = part(".tools").hidden = !props.picture;
  if (!props.picture) return;
  frame.style.aspectRatio = sheet.style.aspectRatio = props.picture.size.join("/");
  if (photo.src !== props.picture.url) photo.src = props.picture.url;
  if (props.marks && marks.src !== props.marks) marks.src = props.marks;
  arrange();
  drawMask();
}

function commit(strokes) {
  [props.value, stroke] = [strokes, null];
  drawMask();
  trigger("input");
}

function follow(event) {
  const { left, top, width } = sheet.getBoundingClientRect();
  const [x, y, brush] = [event.clientX - left, event.clientY - top, part(".brush").value];
  ring.hidden = tool() === "move";
  Object.assign(ring.style, { left: `${x}px`, top: `${y}px`, width: `${brush}px` });
  if (!stroke) return;
  const scale = props.picture.size[0] / width;
  stroke.width = brush * scale;
  stroke.points.push([x * scale, y * scale]);
  trace({ ...stroke, points: stroke.points.slice(-2) });
}

sheet.addEventListener("pointerdown", (event) => {
  if (event.button || !event.isPrimary) return;
  sheet.setPointerCapture(event.pointerId);
  if (tool() !== "move") stroke = { erases: tool() === "erase", points: [] };
  follow(event);
});
sheet.addEventListener("pointermove", (event) => {
  if (!event.isPrimary) return;
  if (tool() === "move" && event.buttons) frame.scrollBy(-event.movementX, -event.movementY);
  follow(event);
});
sheet.addEventListener("lostpointercapture", () => stroke && commit([...(props.value ?? []), stroke]));
sheet.addEventListener("pointerleave", () => (ring.hidden = true));
part(".undo").addEventListener("click", () => commit(props.value.slice(0, -1)));
part(".tint").addEventListener("input", (event) => (canvas.hidden = !event.target.checked));
part(".zoom").addEventListener("input", arrange);
photo.onload = marks.onload = drawMask;
new ResizeObserver(arrange).observe(frame, { box: "border-box" });
watch(["picture", "marks"], draw);
draw();
