"""Speech to text with Whisper. `task.py` has the methods, and `reading.py` the steps in order."""
