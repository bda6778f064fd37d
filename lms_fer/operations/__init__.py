"""Service operations: the web server, workers, periodic jobs, backups and model commands."""
