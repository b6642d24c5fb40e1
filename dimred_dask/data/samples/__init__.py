"""What is known of the samples: sheets, joining them by id, labels and other columns."""
