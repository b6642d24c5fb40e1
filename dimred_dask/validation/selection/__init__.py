"""Model selection: how inner folds pick a winner."""
