//! Runs processes and queues on PostgreSQL.
