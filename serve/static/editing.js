// What the editors of fields and of cells share.

import { htmlElement } from "./elements.js";

/**
 * Fill `holder` with a button for each meaning of each ambiguous value among `names`.
 * A click takes that meaning, and then calls `onChoice` with the value's name.
 */
export function showChoices(holder, values, names, onChoice) {
  const choices = names.flatMap((name) => values.choices(name).map((value) => ({ name, value })));
  const key = JSON.stringify(choices);
  if (holder.dataset.choices === key) return; // A button that is replaced loses its click.
  holder.dataset.choices = key;
  const buttons = choices.map(({ name, value }) => {
    const button = htmlElement("button", { type: "button" }, [`Use ${value}`]);
    button.addEventListener("click", () => {
      values.setValue(name, value);
      onChoice(name);
    });
    return button;
  });
  holder.replaceChildren(...buttons);
}

export function asSentence(fault) {
  return `The ${fault}.`;
}
