// Measures what the browser has drawn. Each list has a description of every element at fault.
window.sight = (() => {
  const canvas = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
  const mixed = new Map();

  // mix paints CSS colours over each other, and returns red, green and blue.
  function mix(colours) {
    const key = colours.join();
    if (!mixed.has(key)) {
      for (const colour of ["white", ...colours]) {
        canvas.fillStyle = colour;
        canvas.fillRect(0, 0, 1, 1);
      }
      mixed.set(key, [...canvas.getImageData(0, 0, 1, 1).data.slice(0, 3)]);
    }
    return mixed.get(key);
  }

  const backgrounds = (e) => (e ? [...backgrounds(e.parentElement), getComputedStyle(e).backgroundColor] : []);
  const ink = (e) => getComputedStyle(e)[e instanceof SVGElement ? "fill" : "color"];
  const describe = (e) => `${e.nodeName} ${e.textContent.trim().slice(0, 40)}`;
  const all = (selector) => [...document.querySelectorAll(selector)];

  // The formula is that of WCAG 2 for relative luminance.
  function luminance(rgb) {
    const [r, g, b] = rgb.map((c) => c / 255).map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4));
    return 0.2126 * r + 0.7152 * g + 0.0722 * b;
  }

  function contrast(e) {
    const behind = backgrounds(e);
    const both = [mix(behind), mix([...behind, ink(e)])].map((rgb) => luminance(rgb) + 0.05);
    return Math.max(...both) / Math.min(...both);
  }

  // withText returns the parent of each text node that is drawn.
  function withText() {
    const found = all("body, body *").filter((e) => [...e.childNodes].some((n) => n.nodeType === Node.TEXT_NODE && n.data.trim()) && e.checkVisibility());
    if (found.length === 0) throw new Error("the page has no text");
    return found;
  }

  const hues = {
    green: ([r, g, b]) => g > r + 30 && g > b + 30,
    alarming: ([r, g, b]) => r > g + 30 && r > b + 60,
  };

  return {
    faint(least, scheme) {
      if (luminance(mix(backgrounds(document.body))) < 0.5 !== (scheme === "dark")) throw new Error(`the page is not ${scheme}`);
      return withText().filter((e) => contrast(e) < least).map((e) => `${describe(e)}: ${contrast(e).toFixed(2)}`);
    },

    painted: (hue) => [...withText(), ...all("rect")].filter((e) => hues[hue](mix([ink(e)])) || hues[hue](mix(backgrounds(e)))).map(describe),

    inView(e) {
      const box = e.getBoundingClientRect();
      const inside = box.width > 0 && box.left >= 0 && box.top >= -1 && box.right <= innerWidth + 1 && box.bottom <= innerHeight + 1;
      return inside && e.contains(document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2));
    },

    // Only the table of nodes may be wider than its card.
    overflowing: () => all("html, .card, .notes li").filter((e) => e.scrollWidth > e.clientWidth + 1).map(describe),

    overprinted() {
      const labels = all("svg text");
      return labels.slice(1).filter((e, i) => e.getBoundingClientRect().left < labels[i].getBoundingClientRect().right + 2).map(describe);
    },
  };
})();
