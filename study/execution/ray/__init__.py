"""All that starts or talks to Ray, with the workarounds that it needs."""
