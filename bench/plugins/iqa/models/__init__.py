"""Quality metrics, the models under attack: functions that return a `Model`."""
