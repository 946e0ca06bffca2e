"""Any task over many inputs: processes, Dask, the resume journal and progress."""
