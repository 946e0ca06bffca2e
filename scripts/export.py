"""Export and verify a bundle: python scripts/export.py model=nisqa"""

from speechzoo_pipeline.cli import export_main

if __name__ == "__main__":
    export_main()
