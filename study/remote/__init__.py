"""Studies that run elsewhere: on a cluster's job server, with their folder mirrored to S3."""
