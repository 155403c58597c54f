"""Running on a Dask cluster. A parsing run keeps its finished shards, so that it can resume after a crash."""
