// Lists what a reader would find wrong with the page: text that is faint, cut off or squeezed.
(() => {
  // This is what WCAG asks of body text.
  const LEAST_CONTRAST = 4.5;
  const flaws = new Set();
  for (const details of document.querySelectorAll("details")) details.open = true;
  for (const node of document.querySelectorAll("body *")) node.style.contentVisibility = "visible";
  const width = document.documentElement.clientWidth;
  if (document.documentElement.scrollWidth > width) flaws.add("the page scrolls sideways");

  // A canvas blends translucent colours as the page does.
  const pixel = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  function paint(colour) {
    pixel.fillStyle = colour;
    pixel.fillRect(0, 0, 1, 1);
  }
  function paintBackground(node) {
    if (node.parentElement) paintBackground(node.parentElement);
    else paint("white");
    paint(getComputedStyle(node).backgroundColor);
  }
  function luminance() {
    const [red, green, blue] = [...pixel.getImageData(0, 0, 1, 1).data]
      .map((byte) => byte / 255)
      .map((part) => (part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }

  paintBackground(document.body);
  const isDark = luminance() < 0.5;
  if (isDark !== matchMedia("(prefers-color-scheme: dark)").matches) flaws.add("the scheme is ignored");

  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const node = texts.currentNode.parentElement;
    const words = texts.currentNode.data.trim();
    const range = new Range();
    range.selectNode(texts.currentNode);
    const box = range.getBoundingClientRect();
    if (!words || !box.width) continue;

    paintBackground(node);
    const behind = luminance() + 0.05;
    const style = getComputedStyle(node);
    paint(node instanceof SVGElement ? style.fill : style.color);
    const ahead = luminance() + 0.05;
    const contrast = Math.max(ahead / behind, behind / ahead);
    if (contrast < LEAST_CONTRAST) flaws.add(`contrast ${contrast.toFixed(2)}: ${words}`);

    // Source and output keep their lines, and scroll in a box of their own.
    const frame = node.closest("td, th, .card, body").getBoundingClientRect();
    if (!node.closest("pre") && box.right > frame.right + 1) flaws.add(`sticks out: ${words}`);
    if (/^[\w.]{1,10}$/.test(words) && range.getClientRects().length > 1 && node.matches("th, .number")) {
      flaws.add(`broken in mid-word: ${words}`);
    }
    if (box.height < 9) flaws.add(`too small: ${words}`);
  }
  return [...flaws];
})();
