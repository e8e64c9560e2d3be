-- One row per column of $file.
describe from read_parquet($file, hive_partitioning = false)
