// Runs a page's work on its canvas, and says on the console how that went.
async function run(work) {
  const canvas = document.querySelector("canvas");
  document.body.style = "margin: 0; overflow: hidden; background: black";
  [canvas.width, canvas.height] = [320, 240];
  try {
    await work(canvas);
    requestAnimationFrame(() => requestAnimationFrame(() => console.log("The page is drawn")));
  } catch (error) {
    console.log(`The check failed: ${error}`);
  }
}

function ensure(holds, fault) {
  if (!holds) throw new Error(fault);
}
