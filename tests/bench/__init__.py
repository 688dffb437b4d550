"""`make bench`: Baton, its peers and bare PostgreSQL, measured in turn on one machine."""
