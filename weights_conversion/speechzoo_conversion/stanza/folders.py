"""Where Stanza's files may lie: in the user's folder, in Stanza's own, or in our cache."""

import hashlib
import os
from pathlib import Path

from speechzoo.errors import DownloadError
from speechzoo.files import expand_home
from speechzoo.originals.cache import checkpoints_folder
from speechzoo_conversion.sources import Sources
from speechzoo_conversion.stanza.catalogue import CATALOGUE

_GITHUB = "https://raw.githubusercontent.com/stanfordnlp/stanza-resources/main"
_NAMED_SITES = {  # the words that Stanza takes in place of an address
    "stanford": "https://nlp.stanford.edu/software/stanza/stanza-resources",
    "stanfordnlp": "https://nlp.stanford.edu/software/stanza/stanza-resources",
}


def stanzas_folder(version: str) -> Path:
    """The folder that `stanza.download` fills."""
    if chosen := os.environ.get("STANZA_RESOURCES_DIR"):
        return expand_home(chosen)
    import platformdirs

    return platformdirs.user_cache_path("stanza", "StanfordNLP", version) / "resources"


def downloads_folder(sources: Sources, address: str | None, version: str) -> Path:
    """Where the files of one catalogue are downloaded to. It may not exist yet."""
    digest = hashlib.sha256(_address(address, version).encode()).hexdigest()
    return sources.cache_folder / f"{version}-{digest[:8]}"


def fetch_catalogue(sources: Sources, address: str | None, version: str) -> Path:
    """That folder, with the catalogue in it."""
    name = f"{downloads_folder(sources, address, version).name}/{CATALOGUE}"
    try:
        folder = sources.fetch(name, _address(address, version)).parent
    except DownloadError as error:
        kept = checkpoints_folder() or Path("$SPEECHZOO_CHECKPOINTS")
        raise DownloadError(
            "{cause}\nA folder that stanza.download filled also serves, as {folder}",
            cause=error.message,
            folder=kept / sources.family,
        ) from None
    del sources.used[name]  # it changes with other languages; the models identify a package
    return folder


def _address(stated: str | None, version: str) -> str:
    site = os.environ.get("STANZA_RESOURCES_URL") or _GITHUB
    return stated or f"{_NAMED_SITES.get(site.lower(), site).rstrip('/')}/resources_{version}.json"
