"""Verify an exported bundle: python scripts/verify.py model=nisqa"""

from speechzoo_pipeline.cli import verify_main

if __name__ == "__main__":
    verify_main()
