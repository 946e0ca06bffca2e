"""Build the ready models' blueprints: python scripts/blueprints.py [RECIPE...] [--check]"""

from speechzoo_pipeline.cli import blueprints_main

if __name__ == "__main__":
    blueprints_main()
