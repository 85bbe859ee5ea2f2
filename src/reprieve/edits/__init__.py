"""Reading and changing the list: one module for each command, and what they tell the tracker and the forge."""
