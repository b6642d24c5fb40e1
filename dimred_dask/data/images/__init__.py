"""Pictures, and the pretrained networks that turn them into features."""
