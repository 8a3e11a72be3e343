"""Runs tasks in worker processes, and keeps what they compute."""
