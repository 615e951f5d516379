"""What any part may need: checks of arguments, optional libraries, files and memory."""
