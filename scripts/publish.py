"""Publish a bundle: python scripts/publish.py model=nisqa repo=OWNER/NAME"""

from speechzoo_pipeline.cli import publish_main

if __name__ == "__main__":
    publish_main()
