// One gesture is one action: a double click, or a burst of typing.

const DOUBLE_CLICK_MS = 350;
const DOUBLE_CLICK_PIXELS = 8;
const TYPING_PAUSE_MS = 300;

/** The first click redraws the page, so the second would land on another item's button. */
export function ignoreSecondClicks(area) {
  let last;
  // Not every touch screen counts taps in `detail`. A key press has a `detail` of 0.
  const followsLast = (click) =>
    last &&
    click.timeStamp - last.timeStamp < DOUBLE_CLICK_MS &&
    Math.hypot(click.clientX - last.clientX, click.clientY - last.clientY) < DOUBLE_CLICK_PIXELS;
  const screen = (click) => {
    if (click.detail > 1 || (click.detail === 1 && followsLast(click))) click.stopPropagation();
    else last = click;
  };
  area.addEventListener("click", screen, { capture: true });
}

export function afterPause(task) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(task, TYPING_PAUSE_MS);
  };
}
