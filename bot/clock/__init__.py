"""Time as people mean it: zones and repeating schedules."""
