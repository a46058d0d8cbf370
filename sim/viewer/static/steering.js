// The forms by which the page sets off hazards and calls Actions on a live drive. They are made from the schemas.

import { element, option, partsOf, setText } from "./dom.js";

/** Effects that need no arguments, and have a button of their own. */
const AT_HAND = {
  "lead.brake": "Lead brakes",
  "lead.cut_in": "Car cuts in",
  "pedestrian.cross": "Pedestrian",
  "traffic.overtake": "Car overtakes",
  "driver.look": "Driver looks down",
  "driver.sleep": "Driver nods off",
  "lane.drift": "Lane drift",
};

export class Steering {
  #send;

  constructor(root, { effects, actions }, send) {
    [this.part, this.#send] = [partsOf(root), send];
    for (const [effect, text] of Object.entries(AT_HAND)) {
      const button = this.part("at-hand").appendChild(element("button", "", text));
      button.addEventListener("click", () => this.send({ type: "do", effect }));
    }
    this.#offer(this.part("effects"), effects, (effect, { for: lasts, ...given }) => {
      return { type: "do", effect, with: given, for: lasts };
    });
    this.#offer(this.part("actions"), actions, (tool, given) => {
      return { type: "action", tool, arguments: given, cause: "viewer" };
    });
    this.part("finish").addEventListener("click", () => this.send({ type: "finish" }));
  }

  send(message) {
    setText(this.part("refusal"), "");
    this.#send({ ...message, token: this.part("token").value || undefined });
  }

  refused(reason) {
    setText(this.part("refusal"), reason);
    if (reason.startsWith("token")) this.part("token").hidden = false;
  }

  #offer(form, schemas, messageOf) {
    const [chooser, part] = [form.querySelector("select"), partsOf(form)];
    let fields = [];
    const choose = () => {
      const { properties = {}, required = [], description } = schemas[chooser.value];
      fields = Object.entries(properties).map(([name, schema]) => fieldOf(name, schema, required.includes(name)));
      part("fields").replaceChildren(...fields.map((it) => it.label));
      setText(part("meaning"), description ?? "");
    };
    chooser.append(...Object.keys(schemas).map((name) => option(name)));
    chooser.addEventListener("change", choose);
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      const given = fields.filter((it) => it.input.value !== "").map((it) => [it.name, it.parse(it.input.value)]);
      this.send(messageOf(chooser.value, Object.fromEntries(given)));
    });
    choose();
  }
}

/** An argument's input. One that is left empty is not sent. */
function fieldOf(name, { anyOf = [], ...own }, required) {
  const schema = { ...own, ...anyOf.find((it) => it.type !== "null") };
  const choices = schema.type === "boolean" ? [true, false] : schema.enum;
  const numeric = ["number", "integer"].includes(schema.type);
  const input = Object.assign(element(choices ? "select" : "input", ""), { name, required });
  const usual = Array.isArray(schema.type) && schema.default ? `${schema.default}ms` : (schema.default ?? "");
  if (choices) input.append(...(required ? [] : [option("", usual)]), ...choices.map((it) => option(it)));
  else Object.assign(input, { type: numeric ? "number" : "text", step: "any", placeholder: usual });
  const label = element("label", "", name);
  label.append(input);
  return { name, label, input, parse: schema.type === "boolean" ? JSON.parse : numeric ? Number : String };
}
