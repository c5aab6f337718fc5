// Stop has a script and a connection of its own, so that it works whatever else has gone wrong.
{
  const button = document.getElementById("stop");
  const stop = () => {
    if (button.disabled) return;
    fetch("stop", { keepalive: true, priority: "high" }).catch(() => {});
    dispatchEvent(new Event("stop"));
  };
  button.addEventListener("pointerdown", stop); // which comes sooner than a click
  button.addEventListener("click", (event) => event.detail || stop()); // from the keyboard
  addEventListener("keydown", (event) => event.key === "Escape" && stop(), true);
}
