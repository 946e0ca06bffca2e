"""Running a model over many files: the one mechanism behind `score`, `detect` and `transcribe`.

`inputs` lists the files, `workers` or `cluster` runs a `jobs.Job` on each, `formats` renders the
results and `sinks` stores them; `run` joins these up. The commands and the files that they write
are public. These modules are not.
"""

__all__: list[str] = []
