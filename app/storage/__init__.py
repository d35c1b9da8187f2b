"""What outlives the process: the database and the files of the data folder."""
