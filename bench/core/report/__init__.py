"""From stored results to boards and plots."""
