-- Write the loaded records, which hold no log text, to $file.
copy (select * exclude (is_call, opens_row, misread) from records) to $file (format parquet, compression lz4)
