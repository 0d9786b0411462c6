"""Messages on their way in and out. Both ways go through the database, so a crash loses neither."""
