// This script makes the report page's icicle charts interactive. It zooms to the clicked box, moves among the boxes
// with the arrow keys, and describes the current one. icicle.rs places each box through CSS variables: --l is its left
// edge, --w its width and --d its row.
for (const icicle of document.querySelectorAll(".icicle")) {
  const boxes = [...icicle.children].map((element) => {
    const [left, width, depth] = ["--l", "--w", "--d"].map((name) => Number(element.style.getPropertyValue(name)));
    return { element, left, width, depth, middle: left + width / 2 };
  });
  const buttons = boxes.filter(({ element }) => element.tagName === "BUTTON");
  const boxOf = ({ target }) => buttons.find(({ element }) => element === target);
  const spans = (outer, inner) => outer.left <= inner.middle && inner.middle <= outer.left + outer.width;

  const zoom = (chosen) => {
    icicle.style.setProperty("--from", chosen.left);
    icicle.style.setProperty("--span", chosen.width);
    for (const box of boxes) box.element.hidden = !(box.depth < chosen.depth ? spans(box, chosen) : spans(chosen, box));
  };
  const describe = ({ target }) => {
    if (target.title) icicle.nextElementSibling.textContent = target.title;
  };

  icicle.addEventListener("click", (event) => boxOf(event) && zoom(boxOf(event)));
  icicle.addEventListener("mouseover", describe);
  icicle.addEventListener("focusin", (event) => {
    describe(event);
    for (const { element } of buttons) element.tabIndex = element === event.target ? 0 : -1;
  });
  icicle.addEventListener("keydown", (event) => {
    const box = boxOf(event);
    const row = (depth) => buttons.filter((other) => other.depth === depth && !other.element.hidden);
    const move = {
      ArrowLeft: () => row(box.depth).findLast((other) => other.middle < box.middle),
      ArrowRight: () => row(box.depth).find((other) => other.middle > box.middle),
      ArrowUp: () => row(box.depth - 1).find((other) => spans(other, box)),
      ArrowDown: () => row(box.depth + 1).find((other) => spans(box, other)),
      Escape: () => zoom(buttons[0]),
    }[event.key];
    if (!move) return;
    event.preventDefault();
    move()?.element.focus();
  });
}
