"""Stanza's catalogue and one language's repository, on a Hub on loopback."""

import json

OFFICIAL = "https://huggingface.co/stanfordnlp/stanza-{lang}/resolve/v{resources_version}/models/{filename}"


def host(hub, folder, lang, **more_languages):
    """Put a resources folder's language on the Hub. Gives the value of `STANZA_RESOURCES_URL`."""
    files = {
        f"models/{path.parent.name}/{path.name}": path.read_bytes()
        for path in (folder / lang).glob("*/*.pt")
    }
    repository = hub.create(f"stanfordnlp/stanza-{lang}", files)
    repository.tags["v1.15.0"] = repository.head
    catalogue = json.loads((folder / "resources.json").read_text()) | more_languages
    content = json.dumps(catalogue | {"url": OFFICIAL}).encode()
    hub.create("stanfordnlp/stanza-resources", {"resources_1.15.0.json": content})
    return f"{hub.url}/stanfordnlp/stanza-resources/resolve/main"


def downloads(hub):
    """The models that were fetched."""
    fetched = [name for route, name in hub.log if route == "get"]
    return [name.removeprefix("models/") for name in fetched if name.startswith("models/")]
