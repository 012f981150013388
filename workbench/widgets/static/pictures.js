// Drawing the cells of a window on a buffer, as an image or as lines.

const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
};
const RAMP = [
  [68, 1, 84],
  [59, 82, 139],
  [33, 145, 140],
  [94, 201, 98],
  [253, 231, 37],
];
const [UNDEFINED, RIGHT] = [
  [255, 0, 200, 255],
  [128, 128, 128, 40],
];
const [ABOVE, BELOW] = [
  [229, 72, 77],
  [47, 125, 225],
];
export const RAMP_STYLE = `linear-gradient(to right, ${RAMP.map((c) => `rgb(${c})`)})`;
export const SIGN_STYLE = `linear-gradient(to right, rgb(${BELOW}), #8883, rgb(${ABOVE}))`;

/** The typed arrays of a window, with `difference` if something is expected. */
export function decoded(cells) {
  const found = {};
  for (const [name, { type, bytes }] of Object.entries(cells)) {
    const own = bytes.buffer.slice(bytes.byteOffset, bytes.byteOffset + bytes.byteLength);
    found[name] = new ARRAYS[type](own);
  }
  const { got, expected } = found;
  if (expected) found.difference = Float64Array.from(got, (value, n) => Number(value - expected[n]));
  return found;
}

/** The least and the most of the finite values. */
export function range(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (!Number.isFinite(Number(value))) continue;
    [low, high] = [Math.min(low, Number(value)), Math.max(high, Number(value))];
  }
  return low <= high ? [low, high] : [0, 0];
}

const share = (value, [low, high]) =>
  high > low ? Math.min(Math.max((Number(value) - low) / (high - low), 0), 1) : 0.5;

export function valueColour(value, ends) {
  if (!Number.isFinite(Number(value))) return UNDEFINED;
  const place = share(value, ends) * (RAMP.length - 1);
  const step = Math.min(Math.floor(place), RAMP.length - 2);
  return [...RAMP[step].map((c, n) => c + (RAMP[step + 1][n] - c) * (place - step)), 255];
}

/** However small its error, a wrong element must be plain to see. */
export function errorColour(difference, isWrong, most) {
  if (!isWrong) return RIGHT;
  if (!Number.isFinite(difference)) return UNDEFINED;
  return [...(difference > 0 ? ABOVE : BELOW), 140 + 115 * share(Math.abs(difference), [0, most])];
}

export function drawImage(canvas, [rows, columns], colourOf) {
  Object.assign(canvas, { width: columns, height: rows });
  const image = new ImageData(columns, rows);
  for (let cell = 0; cell < rows * columns; cell++) image.data.set(colourOf(cell), 4 * cell);
  canvas.getContext("2d").putImageData(image, 0, 0);
}

/** Lines over a band for each wrong cell. A value that isn't finite leaves a gap. */
export function drawLines(canvas, lines, ends, wrong) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const step = width / lines[0].values.length;
  pen.fillStyle = `rgb(${ABOVE} , 0.22)`;
  pen.beginPath();
  wrong?.forEach((is, cell) => is && pen.rect(cell * step, 0, Math.max(step, 2), height));
  pen.fill();
  for (const { values, colour } of lines) {
    let isDown = false;
    Object.assign(pen, { strokeStyle: colour, lineWidth: step < 2 ? 1 : 1.5, lineJoin: "round" });
    pen.beginPath();
    values.forEach((value, cell) => {
      const [x, y] = [(cell + 0.5) * step, height - 5 - share(value, ends) * (height - 10)];
      const wasDown = isDown;
      if (!(isDown = Number.isFinite(Number(value)))) return;
      if (wasDown) pen.lineTo(x, y);
      if (step > 6 || !wasDown) pen.rect(x - 1, y - 1, 2, 2);
      pen.moveTo(x, y);
    });
    pen.stroke();
  }
}
