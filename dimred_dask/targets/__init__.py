"""What is to be predicted, and the form that a prediction of it takes."""
