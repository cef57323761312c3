"""What `ortlet bench --profile` and `--report` show."""
