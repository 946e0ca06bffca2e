// How a list of bundles or clips has changed, as `{ added, edited, deleted }`. An edit holds only
// the fields that differ, so a tab that is behind cannot bring back what another has removed.

/** `added` holds items, `edited` an `id` with fields, and `deleted` ids. */
export function changesTo(before, items) {
  const old = new Map(before.map((item) => [item.id, item]));
  const ids = new Set(items.map(({ id }) => id));
  const others = items.filter((item) => item !== old.get(item.id));
  return {
    added: others.filter(({ id }) => !old.has(id)),
    edited: others.filter(({ id }) => old.has(id)).map((item) => edit(old.get(item.id), item)),
    deleted: [...old.keys()].filter((id) => !ids.has(id)),
  };
}

function edit(old, item) {
  const fields = Object.entries(item).filter(([name, value]) => value !== old[name]);
  return { id: item.id, ...Object.fromEntries(fields) };
}

export function withChanges(before, { added, edited, deleted }) {
  const items = new Map([...before, ...added].map((item) => [item.id, item]));
  for (const fields of edited.filter(({ id }) => items.has(id))) {
    items.set(fields.id, { ...items.get(fields.id), ...fields });
  }
  for (const id of deleted) items.delete(id);
  return [...items.values()];
}
