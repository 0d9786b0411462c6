"""The operator's side: alerts, the status report, the doctor, health checks and backups."""
