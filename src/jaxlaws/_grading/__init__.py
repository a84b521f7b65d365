"""`jaxlaws grade` and `jl.grade`: from folders, zips and samples to marks. `command.py` holds the steps in order.

`worker.py`, `suite.py` and `file_reads.py` run in a worker. The rest imports no JAX.
"""
