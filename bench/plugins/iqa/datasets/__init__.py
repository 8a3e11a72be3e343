"""Images and clips: functions that return an `ImageSet`."""
