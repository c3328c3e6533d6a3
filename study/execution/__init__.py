"""Where jobs run: in this process, on Ray Tune, or through a job server, with a copy on S3."""
