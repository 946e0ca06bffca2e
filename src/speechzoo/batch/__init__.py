"""Any task over many inputs: processes, Dask, outputs and the resume journal.

A family declares its `rows.Rows`, and `run.run_corpus` does the rest.
"""
