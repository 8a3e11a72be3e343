"""From a user's file to a cohort or a table, and back."""
