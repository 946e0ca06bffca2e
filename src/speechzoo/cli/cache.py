"""``speechzoo cache``: what the cache holds, and removing what this version no longer uses."""

from typing import Annotated

import typer

from speechzoo.bundle.describe import columns, size_text
from speechzoo.bundle.inventory import CacheEntry, cache_entries, remove_entry
from speechzoo.cli.console import say
from speechzoo.originals.cache import cache_folder


def command(
    prune: Annotated[
        bool,
        typer.Option("--prune", help="Remove other versions' models, and killed runs' leftovers."),
    ] = False,
) -> None:
    """Show the cache's size, or remove what this version no longer uses."""
    is_pruned = _prune() if prune else True
    root, entries = cache_folder(), cache_entries()
    rows = [(each.folder.relative_to(root), size_text(each.size), each.kind) for each in entries]
    if rows:
        print(columns([("Folder", "Size", "Holds"), *rows]))
    print(f"{_total(entries)} in {root}", flush=True)
    unused = [entry for entry in entries if entry.is_unused]
    if unused and not prune:
        say(f"This version does not use {_total(unused)} of it. To remove that, add --prune.")
    if not is_pruned:
        raise typer.Exit(1)


def _prune() -> bool:
    """Whether all went well. An entry that cannot be removed does not keep the others."""
    removed, has_failed = [], False
    for entry in cache_entries():
        try:
            if entry.is_unused and remove_entry(entry):
                removed.append(entry)
        except OSError as error:
            has_failed = True
            say(
                f"error: Could not remove {entry.folder}: {error.strerror}. Check its "
                "permissions, and close the programs that use it."
            )
    say(f"Removed {_total(removed)}.")
    return not has_failed


def _total(entries: list[CacheEntry]) -> str:
    return size_text(sum(entry.size for entry in entries))
