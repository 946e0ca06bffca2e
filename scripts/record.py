"""Regenerate a recipe's recorded outputs: python scripts/record.py model=nisqa"""

from speechzoo_pipeline.cli import record_main

if __name__ == "__main__":
    record_main()
