// Colours as the 32-bit pixels that Bokeh's images take.

const HUES = [210, 28, 145, 268, 50, 345, 182, 90];

const pixel = (red, green, blue, alpha = 255) =>
  ((alpha << 24) | (blue << 16) | (green << 8) | red) >>> 0;

function fromHsl(hue, saturation, lightness) {
  const reach = saturation * Math.min(lightness, 1 - lightness);
  const channel = (shift) => {
    const k = (shift + hue / 30 + 12) % 12;
    return Math.round(255 * (lightness - reach * Math.max(-1, Math.min(k - 3, 9 - k, 1))));
  };
  return pixel(channel(0), channel(8), channel(4));
}

/** The page's colours where `el` stands. */
export class Theme {
  constructor(el) {
    const probe = el.appendChild(document.createElement("i"));
    const read = (name) => {
      probe.style.color = `var(--wb-${name})`;
      return getComputedStyle(probe).color;
    };
    [this.paper, this.ink, this.quiet] = ["paper", "ink", "quiet"].map(read);
    probe.remove();
    const paper = this.paper
      .match(/[\d.]+/g)
      .slice(0, 3)
      .map(Number);
    this.dark = paper[0] + paper[1] + paper[2] < 384;
    this.key = this.paper + this.ink;
    this.veil = pixel(...paper, this.dark ? 185 : 195);
    this.faint = pixel(128, 128, 128, 30);
    this.grey = pixel(128, 128, 128, 84);
    this.alarm = pixel(229, 72, 77, 46);
    this.border = this.dark ? "#f4f5f6" : "#3c434a";
    this.bad = "#e5484d";
    /** Text on a coloured cell. */
    this.onColour = "#14181d";
  }

  /** `count` colours: a hue for each group of neighbours, and from light to deep within it. */
  scale(count, group = count <= 8 ? 1 : count <= 32 ? 4 : 2 ** Math.ceil(Math.log2(count / 8))) {
    return Array.from({ length: count }, (_, index) => {
      const along = group > 1 ? (index % group) / (group - 1) : 0.45;
      const hue = HUES[Math.floor(index / group) % HUES.length] + 12 * (along - 0.5);
      return this.dark
        ? fromHsl(hue, 0.46, 0.78 - 0.2 * along)
        : fromHsl(hue, 0.66, 0.89 - 0.21 * along);
    });
  }

  lanes(count) {
    return this.scale(count, count / 4);
  }
}
