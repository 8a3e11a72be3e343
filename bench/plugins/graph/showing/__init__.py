"""One explanation, for people: as a table, a picture and files."""
