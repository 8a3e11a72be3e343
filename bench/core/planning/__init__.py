"""From a suite file and the user's options to tasks."""
