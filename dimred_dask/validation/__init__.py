"""How samples are split, how a winner is picked, and how sure its score is."""
