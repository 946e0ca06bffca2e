"""Make a release: python scripts/release.py --namespace OWNER [--dry-run]"""

from speechzoo_pipeline.release import release_main

if __name__ == "__main__":
    release_main()
