"""What a user asks for, from settings to a written result."""
