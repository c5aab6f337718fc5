// The sliders, the switch between controllers, and the monitor's jog buttons.

import { $, element, setText } from "./dom.js";

const TRUST_MS = 600; // for which a slider shows what was asked, and not what the run last said
const JOG_EVERY_MS = 100;

const brief = (value) => Number(value.toPrecision(4));

class Slider {
  #inputs; #touched = -Infinity; #item;

  constructor(kind, item, send) {
    const [min, max] = item.range;
    const label = item.unit ? `${item.name} (${item.unit})` : item.name;
    this.#inputs = ["range", "number"].map((type) => {
      const input = element("input", { type, min, max, step: "any", ariaLabel: `${kind} ${item.name}${type === "number" ? " value" : ""}` });
      input[type === "range" ? "oninput" : "onchange"] = () => this.ask(input.valueAsNumber);
      return input;
    });
    this.ask = (wanted) => {
      const value = Math.min(Math.max(wanted, min), max);
      if (Number.isNaN(value)) return this.#show(this.#item.value);
      this.#touched = performance.now();
      send(kind, item.name, value);
      this.#show(value);
      setTimeout(() => this.update(this.#item), TRUST_MS + 50);
    };
    this.node = element("div", { className: "slider" }, element("span", { title: label }, label), ...this.#inputs);
  }

  update(item) {
    this.#item = item;
    if (performance.now() - this.#touched > TRUST_MS) this.#show(item.value);
  }

  #show(value) {
    [this.#inputs[0].value, this.#inputs[1].value] = [value, brief(value)];
    this.node.classList.toggle("changed", value !== (this.#item.designed ?? value));
  }
}

export class Controls {
  #send; #sliders = {}; #shape = "";

  constructor(send) {
    this.#send = send;
    for (const button of $("jog").children) {
      const press = () => send("key", button.dataset.key);
      if (!("held" in button.dataset)) {
        button.onclick = press;
        continue;
      }
      // A press jogs only briefly, so a page that dies with its button held leaves nothing moving.
      let timer;
      const release = () => clearInterval(timer);
      button.onpointerdown = () => {
        release();
        press();
        timer = setInterval(press, JOG_EVERY_MS);
      };
      for (const kind of ["pointerup", "pointercancel", "blur"]) addEventListener(kind, release);
      button.onpointerleave = release;
    }
  }

  showJog({ motor, duty }) {
    $("jog-card").hidden = false;
    setText($("jog-note"), `${motor}, at a duty of ${duty.toFixed(2)}`);
  }

  update(state) {
    const { goals, gains, controllers, controller } = state;
    const shape = JSON.stringify([controller, goals.map((each) => each.name)]);
    if (shape !== this.#shape) this.#build(state);
    this.#shape = shape;
    goals.forEach((item, n) => this.#sliders.goal[n].update(item));
    gains.forEach((item, n) => this.#sliders.gain[n].update(item));
    $("controls-card").hidden = !(goals.length || gains.length || controllers.length > 1);
  }

  #build({ goals, gains, controllers, controller }) {
    for (const [kind, items] of [["goal", goals], ["gain", gains]]) {
      this.#sliders[kind] = items.map((item) => new Slider(kind, item, this.#send));
      $(`${kind}s`).replaceChildren(...this.#sliders[kind].map((slider) => slider.node));
      $(`${kind}s-group`).hidden = !items.length;
    }
    $("reset-gains").onclick = () => gains.forEach((item, n) => this.#sliders.gain[n].ask(item.designed));
    $("controllers-group").hidden = controllers.length < 2;
    $("controllers").replaceChildren(...controllers.map((name) =>
      element("button", { title: name, ariaPressed: name === controller, onclick: () => this.#send("controller", name) }, name)));
  }
}
